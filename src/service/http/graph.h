#pragma once

#include "service/board.h"
#include "service/http/html.h"

namespace viewtide::service {

// The collections and views as SVG, with data flowing from left to right. `cards` are in the order of the
// views.
Html draw_graph(const config::Config& config, const std::vector<Card>& cards);

}  // namespace viewtide::service

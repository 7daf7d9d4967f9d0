#pragma once

#include "service/http/html.h"
#include "service/status_cache.h"

namespace viewtide::service {

// The collections and views as SVG, with data flowing from left to right. `cards` are in the order of the
// views.
Html draw_graph(const config::Config& config, const std::vector<ViewStatus>& cards);

}  // namespace viewtide::service

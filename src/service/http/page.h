#pragma once

#include <string>

#include "service/board.h"

namespace viewtide::service {

// The status page. Its script only draws the charts and reloads; all that it says is here.
std::string render_page(const config::Config& config, const std::vector<Card>& cards);

}  // namespace viewtide::service

#pragma once

#include <string>

#include "service/status_cache.h"

namespace viewtide::service {

// The status page. Its script only draws the charts and reloads; all that it says is here.
std::string render_page(const config::Config& config, const std::vector<ViewStatus>& cards);

}  // namespace viewtide::service

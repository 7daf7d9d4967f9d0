#pragma once

#include "config/config.h"

namespace viewtide::plan {

// Puts each view after those that write what it reads, and tells it their names. Throws UsageError for a view
// that cannot be replayed, two views that would write the same thing, and a loop through several.
config::Config link_views(config::Config config);

// For a message. Each view reads the next, and the last is one of the others again.
std::string describe_loop(const std::vector<std::string>& names);

}  // namespace viewtide::plan

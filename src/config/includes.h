#pragma once

#include <vector>

#include "config/setting.h"

namespace viewtide::config {

// The files that the top of a file names in `include`, parsed. Each comes once, and those of one pattern come
// in the order of their names.
std::vector<Setting> read_includes(const Setting& root);

}  // namespace viewtide::config

#pragma once

#include "config/config.h"
#include "config/setting.h"

namespace viewtide::config {

// Reads the [sources.NAME] tables, and gives each view those of the collections that it reads.
void read_sources(const Setting& sources, std::vector<View>& views);

}  // namespace viewtide::config

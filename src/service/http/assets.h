#pragma once

#include <string_view>

// The page's files, which the build embeds so that it works offline.
namespace viewtide::service {

extern const std::string_view kPageStyle;
extern const std::string_view kPageScript;
extern const std::string_view kChartLibrary;

}  // namespace viewtide::service

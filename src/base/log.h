#pragma once

#include <string_view>

// Lines for the operator, on stderr. Thread-safe.
namespace viewtide::log {

void info(std::string_view message);
void warn(std::string_view message);
void error(std::string_view message);

}  // namespace viewtide::log

#pragma once

#include <string>
#include <string_view>

// Lines for the operator, on stderr. Thread-safe.
namespace viewtide::log {

void info(std::string_view message);
void warn(std::string_view message);
void error(std::string_view message);

// Has `format` make each line from now on. Call it before any other thread is started.
using Format = std::string (*)(std::string_view level, std::string_view message);
void format_with(Format format);
// Whether a person is watching one piece of work, so that a progress bar makes sense.
bool is_interactive();

}  // namespace viewtide::log

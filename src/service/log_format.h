#pragma once

#include <string>

namespace viewtide::service {

enum class LogFormat { text, json };

// Gives each line of the log its time, and under `json` makes it an object.
void format_logs(LogFormat format);
// Names the view that this thread's lines are about.
void log_as(const std::string& view);

}  // namespace viewtide::service

#include "base/log.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

namespace viewtide::log {
namespace {

spdlog::logger& logger() {
  static const auto instance = [] {
    auto made = spdlog::stderr_color_mt("viewtide");
    made->set_pattern("%^%l%$: %v");
    return made;
  }();
  return *instance;
}

Format chosen_format = nullptr;

void write(spdlog::level::level_enum level, std::string_view message) {
  const auto name = spdlog::level::to_string_view(level);
  logger().log(level, chosen_format == nullptr ? std::string(message)
                                               : chosen_format({name.data(), name.size()}, message));
}

}  // namespace

void info(std::string_view message) { write(spdlog::level::info, message); }
void warn(std::string_view message) { write(spdlog::level::warn, message); }
void error(std::string_view message) { write(spdlog::level::err, message); }

void format_with(Format format) {
  chosen_format = format;
  logger().set_pattern("%v");
}

bool is_interactive() { return chosen_format == nullptr && isatty(STDERR_FILENO) == 1; }

}  // namespace viewtide::log

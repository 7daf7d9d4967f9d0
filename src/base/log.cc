#include "base/log.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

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

}  // namespace

void info(std::string_view message) { logger().log(spdlog::level::info, message); }
void warn(std::string_view message) { logger().log(spdlog::level::warn, message); }
void error(std::string_view message) { logger().log(spdlog::level::err, message); }

}  // namespace viewtide::log

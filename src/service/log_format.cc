#include "service/log_format.h"

#include <fmt/core.h>

#include "base/log.h"
#include "bson/builder.h"
#include "bson/print.h"

namespace viewtide::service {
namespace {

thread_local std::string thread_view;

std::string now() { return format_date(std::chrono::floor<Duration>(std::chrono::system_clock::now())); }

std::string as_text(std::string_view level, std::string_view message) {
  return fmt::format("{} {}: {}", now(), level, message);
}

std::string as_json(std::string_view level, std::string_view message) {
  if (message.starts_with(thread_view + ": ")) message.remove_prefix(thread_view.size() + 2);
  return bson::to_json(bson::doc({{"time", now()},
                                  {"level", level},
                                  {"view", thread_view.empty() ? bson::Owned(nullptr) : thread_view},
                                  {"message", message}}));
}

}  // namespace

void format_logs(LogFormat format) { log::format_with(format == LogFormat::json ? as_json : as_text); }

void log_as(const std::string& view) { thread_view = view; }

}  // namespace viewtide::service

#include "config/config.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "config/setting.h"
#include "config/view_reader.h"
#include "config/watermark_reader.h"

namespace viewtide::config {
namespace {

constexpr size_t kMostViews = 1000;

// Passes a top-level setting to `parse`, taking it from $VIEWTIDE_KEY if that is set and from the file if
// not.
template <typename Parse>
auto read_overridable(const Setting& root, const std::string& key, Parse parse)
    -> std::optional<decltype(parse(std::string()))> {
  const std::string variable = "VIEWTIDE_" + absl::AsciiStrToUpper(key);
  const char* given = std::getenv(variable.c_str());
  const bool overridden = given != nullptr && (*given != '\0' || key == "listen");
  if (!overridden && !root[key]) return std::nullopt;
  const std::string text = overridden ? given : root[key].text();
  try {
    return parse(std::string(absl::StripAsciiWhitespace(text)));
  } catch (const UsageError& error) {
    if (overridden) throw UsageError(fmt::format("${}: {}", variable, error.what()));
    root[key].fail(error.what());
  }
}

mongo::Uri parse_uri(std::string text) { return mongo::Uri(std::move(text)); }

std::string parse_text(std::string text) { return text; }

Duration parse_lease(const std::string& text) {
  const auto lease = parse_duration(text);
  if (!lease || *lease < std::chrono::seconds(1)) {
    throw UsageError(R"(the lease must be a duration of "1s" or more)");
  }
  return *lease;
}

std::optional<Address> parse_listen(const std::string& text) {
  if (text.empty()) return std::nullopt;
  const size_t colon = text.rfind(':');
  Address address{.host = text.substr(0, colon)};
  if (colon == std::string::npos || colon == 0 || !absl::SimpleAtoi(text.substr(colon + 1), &address.port) ||
      address.port < 0 || address.port > UINT16_MAX) {
    throw UsageError(R"(write `listen` as "host:port", like "127.0.0.1:9184", or as "" for no HTTP)");
  }
  std::erase_if(address.host, [](char letter) { return letter == '[' || letter == ']'; });
  return address;
}

Config read_common(const Setting& root, Server server) {
  auto uri = read_overridable(root, "uri", parse_uri);
  if (!uri && server == Server::not_needed) uri.emplace("mongodb://unknown.invalid/unknown");
  if (!uri) {
    throw UsageError(
        fmt::format("{}: set `uri` at the top of the file, or $VIEWTIDE_URI", root.file().path()));
  }
  Config config{.uri = *uri, .target_uri = read_overridable(root, "target_uri", parse_uri)};
  if (config.target_uri == config.uri) config.target_uri.reset();
  config.database = read_overridable(root, "database", parse_text).value_or(uri->database());
  config.state_dir = std::filesystem::path(root.file().path()).parent_path() /
                     read_overridable(root, "state_dir", parse_text).value_or(".viewtide");
  config.lease = read_overridable(root, "lease", parse_lease).value_or(config.lease);
  config.listen = read_overridable(root, "listen", parse_listen).value_or(config.listen);
  return config;
}

}  // namespace

std::string_view name_of(Strategy strategy) {
  if (strategy == Strategy::bucket) return "bucket";
  return strategy == Strategy::delta ? "delta" : "full";
}

Duration View::interval(Strategy chosen) const {
  return refresh.value_or(chosen == Strategy::full ? std::chrono::minutes(5) : Duration::zero());
}

Duration View::allowed_lag(Strategy chosen) const {
  return max_lag.value_or(interval(chosen) > Duration::zero() ? 2 * interval(chosen)
                                                              : std::chrono::minutes(1));
}

Config load(const std::string& path, Server server) {
  if (std::error_code unreadable; !std::filesystem::exists(path, unreadable) && !unreadable) {
    throw UsageError(
        fmt::format("{} does not exist; write one with `viewtide init`, or name another with -c", path));
  }
  const Setting root = Setting::parse(TextFile(path));
  root.allow_only({"uri", "target_uri", "database", "state_dir", "lease", "listen", "views", "sources"});
  Config config = read_common(root, server);
  for (const Setting& table : root["views"].entries()) {
    if (config.views.size() == kMostViews) table.fail("a file holds at most 1000 views; split it");
    config.views.push_back(read_view(table, config));
  }
  read_sources(root["sources"], config.views);
  return config;
}

}  // namespace viewtide::config

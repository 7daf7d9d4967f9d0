#include "config/config.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "config/includes.h"
#include "config/setting.h"
#include "config/view_reader.h"
#include "config/watermark_reader.h"

namespace viewtide::config {
namespace {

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

Standby parse_standby(const std::string& text) {
  if (text != "warm" && text != "cold") throw UsageError(R"(`standby` must be "warm" or "cold")");
  return text == "warm" ? Standby::warm : Standby::cold;
}

std::string parse_timezone(std::string text) {
  if (is_time_zone(text)) return text;
  throw UsageError(R"(this is not a name in the system's time zone database, like "Europe/Paris" or "UTC")");
}

size_t read_threads(const Setting& setting) {
  constexpr int64_t kFewest = 4;
  constexpr int64_t kMost = 256;
  const int64_t threads = setting.positive_integer();
  if (threads < kFewest || threads > kMost) setting.fail("`threads` must be from 4 to 256");
  return threads;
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
  config.standby = read_overridable(root, "standby", parse_standby).value_or(config.standby);
  config.timezone = read_overridable(root, "timezone", parse_timezone).value_or(config.timezone);
  if (const Setting threads = root["threads"]) config.threads = read_threads(threads);
  return config;
}

// An included file's own defaults come before those of the main file, which is the first.
void read_views(const std::vector<Setting>& files, Config& config) {
  std::map<std::string, std::string> places;
  for (const Setting& file : files) {
    check_defaults(file["defaults"]);
    for (const Setting& table : file["views"].entries()) {
      if (config.views.size() == kMostViews) {
        table.fail("a configuration holds at most 10000 views; split it among several workers");
      }
      if (const auto [first, is_new] = places.try_emplace(table.name(), table.place()); !is_new) {
        table.fail(fmt::format("{} has a view of this name too; rename one of them", first->second));
      }
      config.views.push_back(
          read_view(table.with_defaults({file["defaults"], files.front()["defaults"]}), config));
    }
  }
  for (const View& view : config.views) {
    const auto rival = places.lower_bound(view.name + '@');
    if (view.is_template() && rival != places.end() && rival->first.starts_with(view.name + '@')) {
      throw UsageError(fmt::format("{}: `{}` could be taken for a tenant's view of `{}`; rename it",
                                   rival->second, rival->first, view.name));
    }
  }
}

}  // namespace

std::string_view name_of(Strategy strategy) {
  if (strategy == Strategy::bucket) return "bucket";
  return strategy == Strategy::delta ? "delta" : "full";
}

std::string View::any_tenant() const { return join(databases, "|"); }

Timetable View::timetable(Strategy chosen) const {
  if (refresh) return *refresh;
  if (chosen == Strategy::full) return std::chrono::minutes(5);
  return Continuous();
}

// Unless `max_lag` says otherwise, a view may miss one run.
Date View::stale_at(Strategy chosen, Date as_of) const {
  if (max_lag) return as_of + *max_lag;
  const Timetable times = timetable(chosen);
  if (const auto* interval = std::get_if<Duration>(&times)) return as_of + 2 * *interval;
  if (const auto* cron = std::get_if<Cron>(&times)) return cron->next_after(cron->next_after(as_of));
  return is_manual() ? Date::max() : as_of + std::chrono::minutes(1);
}

Config load(const std::string& path, Server server) {
  if (std::error_code unreadable; !std::filesystem::exists(path, unreadable) && !unreadable) {
    throw UsageError(
        fmt::format("{} does not exist; write one with `viewtide init`, or name another with -c", path));
  }
  const Setting root = Setting::parse(TextFile(path));
  std::vector<std::string_view> keys{"include", "defaults", "views", "sources"};
  keys.insert(keys.end(), kCommonKeys.begin(), kCommonKeys.end());
  root.allow_only(keys);
  Config config = read_common(root, server);
  std::vector<Setting> files = read_includes(root);
  files.insert(files.begin(), root);
  read_views(files, config);
  for (const Setting& file : files) read_sources(file["sources"], config.views);
  return config;
}

}  // namespace viewtide::config

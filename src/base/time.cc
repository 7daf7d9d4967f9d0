#include "base/time.h"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace viewtide {
namespace {

struct Unit {
  std::string_view symbol;
  std::string_view abbreviation;
  std::string_view word;
  int64_t milliseconds;
};

constexpr std::array<Unit, 6> kUnits{{{"w", "wk", "week", 604'800'000},
                                      {"d", "day", "day", 86'400'000},
                                      {"h", "hr", "hour", 3'600'000},
                                      {"m", "min", "minute", 60'000},
                                      {"s", "sec", "second", 1000},
                                      {"ms", "msec", "millisecond", 1}}};
constexpr double kLongestDuration = 100 * 366 * 86'400'000.0;

std::string_view take_while(std::string_view& text, bool (*accepts)(unsigned char)) {
  const auto taken = text.substr(0, std::ranges::find_if_not(text, accepts) - text.begin());
  text.remove_prefix(taken.size());
  return taken;
}

const Unit* find_unit(std::string_view name) {
  const auto singular = name.ends_with('s') ? name.substr(0, name.size() - 1) : name;
  const auto* unit = std::ranges::find_if(kUnits, [&](const Unit& candidate) {
    return name == candidate.symbol || singular == candidate.abbreviation || singular == candidate.word;
  });
  return unit == kUnits.end() ? nullptr : unit;
}

}  // namespace

std::optional<Duration> parse_duration(std::string_view text) {
  double total = 0;
  take_while(text, absl::ascii_isspace);
  if (text.empty()) return std::nullopt;
  while (!text.empty()) {
    double count = 0;
    const auto [end, failure] = std::from_chars(text.begin(), text.end(), count, std::chars_format::fixed);
    if (failure != std::errc{} || !(count >= 0)) return std::nullopt;
    text.remove_prefix(end - text.begin());
    take_while(text, absl::ascii_isspace);
    const Unit* unit = find_unit(take_while(text, absl::ascii_isalpha));
    if (unit == nullptr) return std::nullopt;
    total += count * static_cast<double>(unit->milliseconds);
    take_while(text, absl::ascii_isspace);
  }
  if (total > kLongestDuration) return std::nullopt;
  return Duration(static_cast<int64_t>(total));
}

std::string format_duration(Duration duration) {
  const int64_t total = duration.count();
  for (size_t i = 1; i + 1 < kUnits.size(); ++i) {
    const Unit& large = kUnits.at(i);
    const Unit& small = kUnits.at(i + 1);
    if (total < large.milliseconds) continue;
    const int64_t rest = total % large.milliseconds / small.milliseconds;
    const std::string whole = fmt::format("{}{}", total / large.milliseconds, large.symbol);
    return rest == 0 || small.milliseconds == 1 ? whole : fmt::format("{}{}{}", whole, rest, small.symbol);
  }
  return fmt::format("{}ms", total);
}

std::optional<Date> parse_date(std::string_view text) {
  std::string normal(absl::StripAsciiWhitespace({text.data(), text.size()}));
  if (normal.size() < 4 || !absl::ascii_isdigit(normal[0])) return std::nullopt;
  if (const size_t gap = normal.find(' '); gap != std::string::npos) normal[gap] = 'T';
  for (const char* format :
       {"%E4Y-%m-%d%ET%H:%M:%E*S %Ez", "%E4Y-%m-%d%ET%H:%M:%E*S", "%E4Y-%m-%d%ET%H:%M %Ez",
        "%E4Y-%m-%d%ET%H:%M", "%E4Y-%m-%d", "%E4Y-%m", "%E4Y", "%E4Y%m%d"}) {
    absl::Time time;
    if (absl::ParseTime(format, normal, absl::UTCTimeZone(), &time, nullptr)) {
      return Date(Duration(absl::ToUnixMillis(time)));
    }
  }
  return std::nullopt;
}

std::string format_date(Date date) {
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixMillis(date.time_since_epoch().count()),
                          absl::UTCTimeZone());
}

}  // namespace viewtide

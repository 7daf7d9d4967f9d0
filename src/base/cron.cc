#include "base/cron.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace viewtide {
namespace {

std::string spelled_out(const std::string& fields) {
  static const std::map<std::string, std::string> shorthands{
      {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
      {"@weekly", "0 0 * * 0"},  {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
      {"@annually", "0 0 1 1 *"}};
  const auto found = shorthands.find(fields);
  return found == shorthands.end() ? fields : found->second;
}

std::vector<absl::Time> occasions_of(const absl::TimeZone::TimeInfo& local, bool goes_by_time_passed) {
  if (local.kind == absl::TimeZone::TimeInfo::SKIPPED) {
    return goes_by_time_passed ? std::vector<absl::Time>() : std::vector{local.trans};
  }
  return goes_by_time_passed ? std::vector{local.pre, local.post} : std::vector{local.pre};
}

}  // namespace

// The library would also read a path, or the machine's own zone.
bool is_time_zone(const std::string& name) {
  absl::TimeZone zone;
  return !name.empty() && absl::ascii_isupper(name.front()) && name.find('.') == std::string::npos &&
         absl::LoadTimeZone(name, &zone);
}

struct Cron::Range {
  std::string_view what;
  int first;
  int last;
  std::vector<std::string_view> names;  // from `first` on

  int value_of(const std::string& text) const {
    if (const auto named = std::ranges::find(names, text); named != names.end()) {
      return first + static_cast<int>(named - names.begin());
    }
    int value = 0;
    if (absl::SimpleAtoi(text, &value) && value >= first && value <= last) return value;
    throw UsageError(fmt::format("`{}` is no {}; write a number from {} to {}, or *", shortened(text, 20),
                                 what, first, last));
  }
};

Cron::Field Cron::parse(std::string_view text, const Range& range) {
  Field field{.is_wildcard = text.starts_with('*')};
  const std::vector<std::string> items = absl::StrSplit(std::string(text), ',');
  for (const std::string& item : items) {
    const size_t slash = item.find('/');
    const std::string span = item.substr(0, slash);
    const size_t dash = span.find('-');
    const int from = span == "*" ? range.first : range.value_of(span.substr(0, dash));
    int to = span == "*" || slash != std::string::npos ? range.last : from;
    if (dash != std::string::npos) to = range.value_of(span.substr(dash + 1));
    if (span.ends_with("-sun") && from > 0) to = range.last;
    int step = 1;
    if (to < from || (slash != std::string::npos && (!absl::SimpleAtoi(item.substr(slash + 1), &step) ||
                                                     step < 1 || step > range.last + 1))) {
      throw UsageError(fmt::format("`{}` is no range for the {}; write one like {}-{} or */2",
                                   shortened(item, 20), range.what, range.first, range.last));
    }
    for (int value = from; value <= to; value += step) field.values.set(value);
  }
  return field;
}

Cron::Cron(std::string_view fields, std::string zone) : zone_(std::move(zone)) {
  const std::string lowered = absl::AsciiStrToLower(absl::StripAsciiWhitespace(std::string(fields)));
  const std::vector<std::string> words =
      absl::StrSplit(spelled_out(lowered), absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (words.size() != 5) {
    throw UsageError(fmt::format(
        "a cron schedule has 5 fields (minute, hour, day, month and weekday), not {}", words.size()));
  }
  minutes_ = parse(words[0], {"minute", 0, 59});
  hours_ = parse(words[1], {"hour", 0, 23});
  days_ = parse(words[2], {"day of the month", 1, 31});
  months_ = parse(
      words[3],
      {"month", 1, 12, {"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"}});
  weekdays_ = parse(words[4], {"weekday", 0, 7, {"sun", "mon", "tue", "wed", "thu", "fri", "sat"}});
  if (weekdays_.values[7]) weekdays_.values.set(0);
  if (next_after(Date()) == Date::max()) throw UsageError("none of these months has such a day");
}

// As in cron, a schedule that names both days and weekdays runs on either.
bool Cron::runs_on(int month, int day, int weekday) const {
  const bool needs_both = days_.is_wildcard || weekdays_.is_wildcard;
  return months_.values[month] && (needs_both ? days_.values[day] && weekdays_.values[weekday]
                                              : days_.values[day] || weekdays_.values[weekday]);
}

Date Cron::next_after(Date date) const {
  constexpr int kLongestGapInDays = 41 * 366;  // between two leap days on the same weekday
  constexpr int kMinutesPerDay = 24 * 60;
  absl::TimeZone zone;
  absl::LoadTimeZone(zone_, &zone);
  const absl::Time after = absl::FromUnixMillis(date.time_since_epoch().count());
  // Clocks may go back over midnight.
  const absl::CivilDay start = absl::ToCivilDay(after, zone) - 1;
  for (absl::CivilDay day = start; day < start + kLongestGapInDays; ++day) {
    if (!runs_on(day.month(), day.day(), (static_cast<int>(absl::GetWeekday(day)) + 1) % 7)) continue;
    absl::Time next = absl::InfiniteFuture();
    for (int minute = 0; minute < kMinutesPerDay; ++minute) {
      if (!hours_.values[minute / 60] || !minutes_.values[minute % 60]) continue;
      for (const absl::Time time :
           occasions_of(zone.At(absl::CivilMinute(day) + minute), hours_.is_wildcard)) {
        if (time > after) next = std::min(next, time);
      }
    }
    if (next != absl::InfiniteFuture()) return Date(Duration(absl::ToUnixMillis(next)));
  }
  return Date::max();
}

}  // namespace viewtide

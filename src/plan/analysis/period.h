#pragma once

#include <optional>
#include <span>
#include <string>

#include "bson/value.h"

namespace viewtide::plan {

// More than any time zone has ever moved its clocks at once.
constexpr Duration kLargestClockShift = std::chrono::hours(26);
// Some date operators take only the years 1 to 9999. These are safely inside.
constexpr Date kEarliestPlainDate = std::chrono::sys_days(std::chrono::year(2) / 1 / 1);
constexpr Date kLatestPlainDate = std::chrono::sys_days(std::chrono::year(9998) / 1 / 1);

// The span of time that a bucket covers, where its key pins one down. The server works out the bounds from
// the key, so days of 23 and 25 hours come out as the pipeline has them.
struct Period {
  std::string field;  // the source's date
  bson::Owned timezone;
  size_t components = 0;  // of the key
  size_t component = 0;   // one that is null where the date is
  // Expressions over the key's components, which they know as $$c0, $$c1 and so on. The bounds may be
  // evaluated only where `is_known` holds. Frozen history is recognized by the bytes of `end`.
  bson::Owned is_known;
  bson::Owned start;
  bson::Owned end;
  Duration longest{};

  // Expressions for the bucket whose key an array expression gives. Null where the bounds are not known.
  bson::Owned start_of(bson::Value key) const;
  bson::Owned end_of(bson::Value key) const;
  // An expression over such bounds: how many milliseconds outside them a member can lie. When clocks go back,
  // two spans of time share one name.
  bson::Owned slack_between(const bson::Owned& from, const bson::Owned& to) const;
};

// `components` are the key's parts as expressions over the source's documents, or missing where they are not
// known. Understands $dateTrunc, $dateToString, and $year with $month, $dayOfMonth and $hour.
std::optional<Period> find_period(std::span<const bson::Owned> components);

}  // namespace viewtide::plan

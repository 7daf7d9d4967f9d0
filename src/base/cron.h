#pragma once

#include <bitset>
#include <string>
#include <string_view>

#include "base/time.h"

namespace viewtide {

// Whether the system's database has this name, such as "Europe/Paris".
bool is_time_zone(const std::string& name);

// The times that the five fields of a crontab name, in one time zone.
//
// Daylight saving time is treated as cron treats it. A schedule whose hour is `*` goes by the time that
// passes. Any other runs once on the day of a change: as the clocks go forward if its time is skipped, and on
// the first occasion if its time is repeated.
class Cron {
 public:
  // Throws UsageError, which says which field is wrong.
  Cron(std::string_view fields, std::string zone);

  Date next_after(Date date) const;
  bool operator==(const Cron&) const = default;

 private:
  struct Field {
    std::bitset<64> values;
    bool is_wildcard = false;
    bool operator==(const Field&) const = default;
  };
  struct Range;
  static Field parse(std::string_view text, const Range& range);
  bool runs_on(int month, int day, int weekday) const;

  Field minutes_;
  Field hours_;
  Field days_;
  Field months_;
  Field weekdays_;
  std::string zone_;
};

}  // namespace viewtide

#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace viewtide {

using Duration = std::chrono::milliseconds;
using Date = std::chrono::sys_time<Duration>;

// Reads "500ms", "15s", "1h30m", "7d", "2 weeks".
std::optional<Duration> parse_duration(std::string_view text);
// Rounds to two units, for people: "1h30m", "45s".
std::string format_duration(Duration duration);

// Reads ISO 8601 from a bare year up to fractions and a zone. With no zone, the time is UTC.
std::optional<Date> parse_date(std::string_view text);
std::string format_date(Date date);

class Stopwatch {
 public:
  Duration elapsed() const { return std::chrono::duration_cast<Duration>(Clock::now() - start_); }
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace viewtide

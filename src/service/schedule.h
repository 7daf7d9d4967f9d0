#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "base/time.h"
#include "config/config.h"

namespace viewtide::plan {
struct Plan;
}

namespace viewtide::preflight {
struct Preflight;
}

namespace viewtide::service {

// Longer than any service runs, and safe to add to.
constexpr Duration kNever = std::chrono::years(1000);

// A part of `whole` that is always the same for one name, and spread evenly among names.
Duration share_of(Duration whole, std::string_view name);

// How often a view is refreshed although its checkpoint moves on without that. A fleet's such refreshes
// together come no more often than those of a single view.
Duration idle_interval_among(size_t views, std::string_view name);

// The same for a view that only a refresh can vouch for. It is at most `longest`.
Duration polling_interval(const config::View& view, const plan::Plan& plan, Duration longest);

// When one view's next refresh is due. Times are durations since any fixed moment.
class Schedule {
 public:
  // A continuous view that nothing wakes moves its checkpoint, and looks at its watermarks, this often.
  static constexpr Duration kIdleInterval{3000};

  // Zero for continuous.
  void set_interval(Duration interval) { interval_ = interval; }
  // Takes the view's own timetable, for the strategy that has been planned.
  void follow(const config::View& view, const preflight::Preflight& checked, Duration idle_interval);
  bool is_continuous() const { return interval_ == Duration::zero(); }

  // Goes on from the last refresh on record, whoever made it. Returns whether the next is due.
  bool resume(const config::View& view, const preflight::Preflight& checked, Duration now);
  // Whether `resume` has to confirm each refresh, since this machine's clock is not the server's.
  bool goes_by_record() const { return until_set_time_.has_value(); }

  // Not above zero once a refresh is due. `changed` says that a change is known to be waiting.
  Duration time_left(Duration now, bool changed) const;
  void succeeded(Duration began, Duration now);
  void bring_forward(Duration due) { due_ = std::min(due_, due); }
  void failed(Duration now);

 private:
  // Returns false once it has waited for the longest time.
  bool wait_for_upstream(Duration longest, Duration now);

  Duration interval_{};
  Duration idle_interval_ = kIdleInterval;
  std::optional<Duration> until_set_time_;  // under cron, from the last check
  std::optional<Duration> first_;           // the cadence counts from here
  std::optional<Duration> waiting_since_;   // for an upstream view
  Duration due_{};
  Duration backoff_{};
};

}  // namespace viewtide::service

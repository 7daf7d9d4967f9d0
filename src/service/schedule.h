#pragma once

#include <algorithm>
#include <optional>

#include "base/time.h"

namespace viewtide::service {

// When one view's next refresh is due. Times are durations since any fixed moment.
class Schedule {
 public:
  // A continuous view that nothing wakes moves its checkpoint, and looks at its watermarks, this often.
  static constexpr Duration kIdleInterval{3000};

  // Zero for continuous.
  void set_interval(Duration interval) { interval_ = interval; }
  bool is_continuous() const { return interval_ == Duration::zero(); }

  // Not above zero once a refresh is due. `changed` says that a change is known to be waiting.
  Duration time_left(Duration now, bool changed) const;
  void succeeded(Duration began, Duration now);
  void bring_forward(Duration due) { due_ = std::min(due_, due); }
  void failed(Duration now);

 private:
  Duration interval_{};
  std::optional<Duration> first_;  // the cadence counts from here
  Duration due_{};
  Duration backoff_{};
};

}  // namespace viewtide::service

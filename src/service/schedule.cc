#include "service/schedule.h"

#include <algorithm>

namespace viewtide::service {

Duration Schedule::time_left(Duration now, bool changed) const {
  return changed && is_continuous() && backoff_ == Duration::zero() ? Duration::zero() : due_ - now;
}

// A run that outlasts its interval skips the beats that it has missed.
void Schedule::succeeded(Duration began, Duration now) {
  backoff_ = {};
  if (!first_) first_ = began;
  due_ = is_continuous() ? now + kIdleInterval : now + interval_ - (now - *first_) % interval_;
}

void Schedule::failed(Duration now) {
  constexpr Duration kFirstBackoff{500};
  // A view with a long interval is likely to be a costly one.
  const Duration longest =
      std::clamp<Duration>(interval_, std::chrono::seconds(30), std::chrono::minutes(10));
  backoff_ = std::clamp(2 * backoff_, kFirstBackoff, longest);
  due_ = now + backoff_;
}

}  // namespace viewtide::service

#include "detect/listing_limit.h"

#include <fmt/core.h>

#include <algorithm>

namespace viewtide::detect {

bson::Owned ListingLimit::max_time_ms() const {
  if (!applies()) return {};
  return std::clamp(limit_ - watch_.elapsed(), kLeast, Duration(INT32_MAX)).count();
}

bool ListingLimit::may_have_expired() const { return applies() && watch_.elapsed() > kLeast / 2; }

void ListingLimit::extend() {
  const std::optional<Duration> worth = worth_();
  if (!worth) {
    worth_ = nullptr;
    return;
  }
  // The server starts over, so less time than it has just had would be of no use.
  if (*worth <= limit_ || *worth - watch_.elapsed() <= kLeast) {
    throw Discontinuity(Discontinuity::Kind::backlog,
                        fmt::format("reading the oplog's backlog would take longer than a rescan ({} so far)",
                                    format_duration(watch_.elapsed())));
  }
  limit_ = *worth;
}

}  // namespace viewtide::detect

#pragma once

#include "base/time.h"
#include "bson/value.h"
#include "detect/tracker.h"

namespace viewtide::detect {

// How long the server may take to find one slice's changes in its oplog. What the slice is worth takes
// queries to work out, so that is asked only once the listing has turned out slow.
class ListingLimit {
 public:
  // With no `worth` there is no limit.
  explicit ListingLimit(Slice::TimeLimit worth) : worth_(std::move(worth)) {}

  bool applies() const { return worth_ != nullptr; }
  // For the command that opens a stream. Missing if there is no limit.
  bson::Owned max_time_ms() const;
  // Whether a time-out can have come from max_time_ms.
  bool may_have_expired() const;
  // After such a time-out. Throws Discontinuity if the slice is worth no more.
  void extend();

 private:
  // Any slice is worth this long, and so is any one batch of it: a server's hiccup is no reason to rescan.
  static constexpr Duration kLeast{2000};

  Slice::TimeLimit worth_;
  Duration limit_ = kLeast;
  Stopwatch watch_;
};

}  // namespace viewtide::detect

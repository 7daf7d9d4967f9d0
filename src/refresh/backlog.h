#pragma once

#include <optional>

#include "refresh/attempt.h"

namespace viewtide::refresh {

// Decides when a backlog of changes would take longer than a rescan, by what both last cost this view.
class Backlog {
 public:
  // `attempt` must outlive this object.
  explicit Backlog(const Attempt& attempt) : attempt_(attempt) {}

  // For a detect::Slice. Other collections' writes can make even a few changes slow to find.
  std::optional<Duration> worth_of_listing();
  // For so many changes that have been listed and not applied. Throws detect::Discontinuity if a rescan is
  // quicker.
  void weigh(int64_t changes);
  // Notes in the bookmark what the refresh has cost. Call it at the end.
  void measure();

 private:
  // Waits for the state if it is still being opened.
  Bookmark& bookmark() const { return attempt_.local_state().bookmark(); }
  // A scan that has begun goes on, and a backfill was asked for.
  bool has_a_choice() const {
    return bookmark().phase == Bookmark::Phase::following && !attempt_.request.stretch;
  }
  double seconds_per_scanned() const;
  double rescan_seconds();

  const Attempt& attempt_;
  Stopwatch watch_;
  double listing_seconds_ = 0;
  std::optional<double> rescan_seconds_;
};

}  // namespace viewtide::refresh

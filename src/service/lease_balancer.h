#pragma once

#include <mutex>
#include <optional>

#include "base/time.h"

namespace viewtide::service {

// How many views this process holds, so that services with the same file even them out. Thread-safe.
class LeaseBalancer {
 public:
  void add(int64_t views) {
    const std::lock_guard lock(mutex_);
    load_ += views;
  }

  int64_t load() const {
    const std::lock_guard lock(mutex_);
    return load_;
  }

  bool may_yield(int64_t standby_load) const {
    const std::lock_guard lock(mutex_);
    return moves_left(standby_load) > 0;
  }

  // Whether to give one view to a standby with that load. Each series of moves halves the gap, and the next
  // must wait until the standby's new load has had time to `reach` us.
  bool should_yield(int64_t standby_load, Duration reach) {
    const std::lock_guard lock(mutex_);
    const int64_t moves = moves_left(standby_load);
    if (moves <= 0) return false;
    series_ = {moves - 1, reach};
    return true;
  }

 private:
  struct Series {
    int64_t moves_left;
    Duration reach;
    Stopwatch since_move;
  };

  int64_t moves_left(int64_t standby_load) const {
    const bool is_under_way = series_ && series_->since_move.elapsed() < series_->reach;
    return is_under_way ? series_->moves_left : (load_ - standby_load) / 2;
  }

  mutable std::mutex mutex_;
  int64_t load_ = 0;
  std::optional<Series> series_;
};

}  // namespace viewtide::service

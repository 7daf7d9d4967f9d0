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

  // Whether to give one view to a standby with that load. A move costs a rescan, so it has to narrow the gap,
  // and the next must wait until the standby's new load has had time to `reach` us.
  bool should_yield(int64_t standby_load, Duration reach) {
    const std::lock_guard lock(mutex_);
    if (load_ < standby_load + 2 || (since_yield_ && since_yield_->elapsed() < reach)) return false;
    since_yield_.emplace();
    return true;
  }

 private:
  mutable std::mutex mutex_;
  int64_t load_ = 0;
  std::optional<Stopwatch> since_yield_;
};

}  // namespace viewtide::service

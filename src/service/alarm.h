#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <utility>

#include "base/time.h"

namespace viewtide::service {

// Lets a thread sleep until a deadline, or until another thread has something for it. Thread-safe.
class Alarm {
 public:
  void ring() {
    const std::lock_guard lock(mutex_);
    rung_ = true;
    woken_.notify_one();
  }

  // Returns whether it has rung since the last call.
  bool wait(const std::stop_token& stop, Duration most) {
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, stop, most, [&] { return rung_; });
    return std::exchange(rung_, false);
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any woken_;
  bool rung_ = false;
};

}  // namespace viewtide::service

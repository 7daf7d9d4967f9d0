#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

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

  // Returns at once if it has rung since the last call.
  void wait(const std::stop_token& stop, Duration most) {
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, stop, most, [&] { return rung_; });
    rung_ = false;
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any woken_;
  bool rung_ = false;
};

}  // namespace viewtide::service

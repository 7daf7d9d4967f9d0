#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>

namespace viewtide::service {

// Bounds how many views keep their local state open between refreshes, since each takes memory and open
// files. Thread-safe.
class OpenStates {
 public:
  // Each view's folder takes one file for its lock, and each thread may have a store open too.
  void fit(int64_t most_files, int64_t views, int64_t threads) {
    constexpr int64_t kOtherFiles = 200;
    constexpr int64_t kFilesPerStore = 32;
    constexpr int64_t kFewest = 2;
    constexpr int64_t kMost = 48;
    const std::lock_guard lock(mutex_);
    limit_ = std::clamp((most_files - views - kOtherFiles) / kFilesPerStore - threads, kFewest, kMost);
    is_crowded_ = views > limit_;
  }

  // Whether a view that is idle should make way.
  bool is_crowded() const {
    const std::lock_guard lock(mutex_);
    return is_crowded_;
  }

  struct GiveBack {
    void operator()(OpenStates* states) const {
      const std::lock_guard lock(states->mutex_);
      --states->taken_;
    }
  };
  using Place = std::unique_ptr<OpenStates, GiveBack>;
  // Null if all are taken.
  Place take() {
    const std::lock_guard lock(mutex_);
    if (taken_ >= limit_) return nullptr;
    ++taken_;
    return Place(this);
  }

 private:
  mutable std::mutex mutex_;
  int64_t limit_ = 0;
  int64_t taken_ = 0;
  bool is_crowded_ = false;
};

}  // namespace viewtide::service

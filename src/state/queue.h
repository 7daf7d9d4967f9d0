#pragma once

#include <string>
#include <string_view>

#include "state/store.h"

namespace viewtide::state {

// A durable set of keys that wait for work, each with a value. Changes go into the store's batch.
//
// Erased keys slow down scans until they are compacted away, so each time that the queue has been emptied it
// moves to a new prefix, its next round, and leaves them behind.
class Queue {
 public:
  // More than this are cheaper to erase as a range.
  static constexpr size_t kMostErasedSingly = 10'000;

  Queue(Store& store, std::string prefix);

  void push(std::string_view key, std::string_view value) { store_.batch().put({round_prefix_, key}, value); }
  void erase(std::string_view key) { store_.batch().erase({round_prefix_, key}); }
  // Starts after `after`, or at the front if that is empty.
  Scan scan(std::string_view after = {}) const;
  bool empty() const { return !scan().valid(); }
  // Reads the whole queue.
  int64_t count() const;

  // Erases all that has been committed to the queue, and commits the store, perhaps in two steps.
  void clear();
  // Commits the store, and then erases the queue's front. A crash in between leaves those keys waiting.
  void erase_through(std::string_view key);
  // For a queue that has been emptied.
  void start_next_round();

 private:
  void enter(uint64_t round);

  Store& store_;
  std::string prefix_;
  uint64_t round_ = 0;
  std::string round_prefix_;
};

}  // namespace viewtide::state

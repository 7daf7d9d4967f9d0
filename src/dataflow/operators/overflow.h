#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "dataflow/accumulators/accumulator.h"
#include "state/queue.h"

namespace viewtide::dataflow {

// Changes to groups that are put off because the groups do not fit in memory. They wait in the store, filed
// by ranges of group keys, so that catching up reads and writes each group once instead of once per commit.
// Rule: the changes to one group come back in the order in which they were put off.
// Cost: a few large writes per commit, and one sequential read.
class Overflow {
 public:
  struct Change {
    Sign sign;
    Member member;
    std::string_view contribution;
  };

  // `store` must outlive this object.
  Overflow(state::Store& store, size_t op);

  // From `open` until the last change has been taken back, every change must be put off.
  bool is_open() const { return !ranges_.empty(); }
  // `bounds` cut the keys into ranges. Any will do, and a sample of the keys does best.
  void open(std::vector<std::string> bounds);
  void put_off(std::string_view group_key, const Change& change);
  size_t unflushed_bytes() const { return unflushed_bytes_; }
  // Puts what is held in memory into the store's batch.
  void flush();
  // Takes committed changes back, those of a few ranges at a time, until `enough` or until there are none.
  // The store must be committed before the next call.
  void take_back(const std::function<void(std::span<const Change>)>& apply,
                 const std::function<bool()>& enough);

 private:
  void file(uint32_t range);

  state::Queue queue_;  // nothing -> the bounds; range, flush number -> changes
  std::vector<std::string> bounds_;
  std::vector<std::string> ranges_;  // the changes that have not been flushed
  size_t unflushed_bytes_ = 0;
  uint32_t flushes_ = 0;
};

}  // namespace viewtide::dataflow

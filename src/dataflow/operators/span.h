#pragma once

#include <functional>

#include "dataflow/operators/operator.h"

namespace viewtide::dataflow {

// The least and the greatest of one value over the members of all partitions, each of which depends on the
// two. Cost: three writes per change, and two seeks. When one of the two changes, a seek for each partition.
class Span {
 public:
  // `store` must outlive this object.
  Span(state::Store& store, size_t op);

  // Only numbers and dates count.
  void add(const Member& member, bson::Value value, std::string_view partition, bson::Value key);
  void remove(const Member& member, bson::Value value);

  // An array of the two, or an empty one, as last committed.
  bson::Owned extremes() const;
  // If they have changed since the last call, calls `stays(partition, its key)` for each partition that there
  // has been, and forgets those for which it gives false.
  void for_each_partition_if_changed(const std::function<bool(std::string_view, bson::Value)>& stays);

 private:
  state::Store& store_;
  std::string prefix_;
};

}  // namespace viewtide::dataflow

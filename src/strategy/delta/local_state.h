#pragma once

#include <memory>

#include "dataflow/dataflow.h"
#include "strategy/delta/local_checkpoint.h"

namespace viewtide::strategy {

// A `delta` view's state, open. After any exception it must be closed, since its memory may be ahead of its
// disk.
class LocalState {
 public:
  LocalState(std::unique_ptr<state::Store> store, plan::Steps plan, dataflow::RowKey key,
             bson::Collation collation)
      : plan_(std::move(plan)),
        store_(std::move(store)),
        dataflow_(plan_, std::move(key), *store_, std::move(collation)),
        checkpoint_(LocalCheckpoint::read(*store_).value_or(LocalCheckpoint{})) {}

  state::Store& store() { return *store_; }
  dataflow::Dataflow& dataflow() { return dataflow_; }
  // Its format is 0 in a store that has nothing.
  LocalCheckpoint& checkpoint() { return checkpoint_; }

  // The checkpoint and the dataflow, atomically.
  void commit() {
    checkpoint_.write(*store_);
    dataflow_.commit();
  }

 private:
  plan::Steps plan_;  // a copy, since the state may stay open from one refresh to the next
  std::unique_ptr<state::Store> store_;
  dataflow::Dataflow dataflow_;
  LocalCheckpoint checkpoint_;
};

}  // namespace viewtide::strategy

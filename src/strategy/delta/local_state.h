#pragma once

#include <memory>

#include "dataflow/dataflow.h"
#include "plan/plan.h"
#include "strategy/delta/local_checkpoint.h"

namespace viewtide::strategy {

// A `delta` view's state, open. After any exception it must be closed, since its memory may be ahead of its
// disk.
class LocalState {
 public:
  // `joins` is for a store that has nothing. Any other goes on with the steps that it was built by.
  LocalState(std::unique_ptr<state::Store> store, const plan::DeltaPlan& plan, plan::JoinsRun joins,
             dataflow::RowKey key, bson::Collation collation)
      : store_(std::move(store)),
        checkpoint_(LocalCheckpoint::read(*store_).value_or(LocalCheckpoint{})),
        plan_(plan.fallback && (checkpoint_.format == 0 ? joins == plan::JoinsRun::on_server
                                                        : checkpoint_.plan == plan.fallback->digest)
                  ? *plan.fallback
                  : plan.dataflow),
        dataflow_(plan_, std::move(key), *store_, std::move(collation)) {}

  const plan::Steps& plan() const { return plan_; }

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
  std::unique_ptr<state::Store> store_;
  LocalCheckpoint checkpoint_;
  plan::Steps plan_;  // a copy, since the state may stay open from one refresh to the next
  dataflow::Dataflow dataflow_;
};

}  // namespace viewtide::strategy

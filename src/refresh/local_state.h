#pragma once

#include <memory>

#include "delta/dataflow.h"
#include "refresh/bookmark.h"

namespace viewtide::refresh {

// A `delta` view's state, open. After any exception it must be closed, since its memory may be ahead of its
// disk.
class LocalState {
 public:
  LocalState(std::unique_ptr<state::Store> store, plan::Steps plan, delta::RowKey key)
      : plan_(std::move(plan)),
        store_(std::move(store)),
        dataflow_(plan_, std::move(key), *store_),
        bookmark_(Bookmark::read(*store_).value_or(Bookmark{})) {}

  state::Store& store() { return *store_; }
  delta::Dataflow& dataflow() { return dataflow_; }
  // Its format is 0 in a store that has nothing.
  Bookmark& bookmark() { return bookmark_; }

  // The bookmark and the dataflow, atomically.
  void commit() {
    bookmark_.write(*store_);
    dataflow_.commit();
  }

 private:
  plan::Steps plan_;  // a copy, since the state may stay open from one refresh to the next
  std::unique_ptr<state::Store> store_;
  delta::Dataflow dataflow_;
  Bookmark bookmark_;
};

}  // namespace viewtide::refresh

#pragma once

#include <exception>
#include <memory>
#include <vector>

#include "detect/tracker.h"

namespace viewtide::strategy {

// The first changes of a slice, listed before it is sure that this is the slice that a refresh will want.
class PrefetchedChanges {
 public:
  PrefetchedChanges() = default;
  PrefetchedChanges(detect::Tracker& tracker, const detect::Slice& slice);

  // As Tracker::changes.
  std::unique_ptr<detect::ChangeCursor> changes(detect::Tracker& tracker, const detect::Slice& slice);

 private:
  bson::Owned after_;
  bson::Owned through_;
  std::unique_ptr<detect::ChangeCursor> cursor_;
  std::exception_ptr reason_to_rescan_;  // matters only if this slice is wanted
};

}  // namespace viewtide::strategy

#pragma once

#include <optional>

#include "refresh/attempt.h"

namespace viewtide::refresh {

// Decides when a backlog of changes would take longer than a rescan, by what both last cost this view.
class Backlog {
 public:
  class TooLarge : public Error {
   public:
    using Error::Error;
  };

  // Both references must outlive this object.
  Backlog(const Attempt& attempt, Bookmark& bookmark) : attempt_(attempt), bookmark_(bookmark) {}

  // For so many changes that have been listed and not applied. Throws TooLarge if a rescan is quicker.
  void weigh(int64_t changes);
  // Notes in the bookmark what the refresh has cost. Call it at the end.
  void measure();

 private:
  const Attempt& attempt_;
  Bookmark& bookmark_;
  Stopwatch watch_;
  double listing_seconds_ = 0;
  std::optional<double> rescan_seconds_;
};

}  // namespace viewtide::refresh

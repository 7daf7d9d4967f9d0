#pragma once

#include "refresh/attempt.h"
#include "refresh/dirty_buckets.h"

namespace viewtide::refresh {

// Turns what has changed in a `bucket` view's source into dirty buckets.
class BucketChanges {
 public:
  // The slice runs from the record's checkpoint to `end`. All arguments must outlive this object.
  BucketChanges(const Attempt& attempt, bson::Value end, DirtyBuckets& dirty)
      : attempt_(attempt),
        plan_(attempt.source.plan),
        record_(attempt.delivery.record()),
        watermark_(attempt.tracker->watermarks().front().get()),
        end_(end),
        dirty_(dirty) {}

  void retry_quarantined() const;
  // False if only a sweep can find a bucket that a document has left.
  bool add_slice() const;
  void add_matching(bson::Value filter) const;

 private:
  void add_streamed() const;
  bool add_stamped() const;
  void add_news() const;

  const Attempt& attempt_;
  const plan::Plan& plan_;
  const publish::Record& record_;
  detect::WatermarkTracker* watermark_;  // null under a change stream
  bson::Value end_;
  DirtyBuckets& dirty_;
};

}  // namespace viewtide::refresh

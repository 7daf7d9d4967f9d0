#pragma once

#include "control/record.h"
#include "detect/trackers.h"
#include "strategy/bucket/dirty_buckets.h"

namespace viewtide::strategy {

// Turns what has changed in a `bucket` view's source into dirty buckets, and counts it in the outcome.
class BucketChanges {
 public:
  // All arguments must outlive this object.
  BucketChanges(const config::View& view, BucketSource& source, DirtyBuckets& dirty,
                control::Outcome& outcome)
      : view_(view), source_(source), dirty_(dirty), outcome_(outcome) {}

  // What the last refresh left in quarantine.
  void retry(std::span<const control::Rejection> rejections, control::Quarantine& quarantine) const;

  void add_streamed(detect::Tracker& stream, const detect::Slice& slice) const;
  // False if only a sweep can find a bucket that a document has left.
  bool add_stamped(detect::WatermarkTracker& watermark, detect::ReadPoint& point,
                   const detect::Slice& slice) const;

  // False if only a sweep can find a bucket that has lost a row.
  bool add_overwritten(std::span<const publish::Overwrite> overwrites, publish::QueryWriter& target) const;
  void add_matching(bson::Value filter, DirtyBuckets::Why why) const;

 private:
  void add_past_mark(const detect::Slice& slice) const;

  const config::View& view_;
  BucketSource& source_;
  DirtyBuckets& dirty_;
  control::Outcome& outcome_;
};

}  // namespace viewtide::strategy

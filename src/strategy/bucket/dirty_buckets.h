#pragma once

#include <map>
#include <set>

#include "strategy/bucket/bucket_writer.h"

namespace viewtide::strategy {

// Gathers buckets that have to be written, and hands them to the writer whenever enough have gathered. Frozen
// buckets are left alone.
class DirtyBuckets {
 public:
  // Buckets that end at or before `cutoff` are frozen. `writer` must outlive this object.
  DirtyBuckets(BucketWriter& writer, std::optional<Date> cutoff) : writer_(writer), cutoff_(cutoff) {}

  // A frozen bucket that a change has touched counts as a late change. One that is merely read again does
  // not.
  enum class Why { changed, read_again };
  // False if the bucket is frozen.
  bool add(plan::Bucket bucket, Why why);
  // For BucketSource.
  BucketSource::Found adder(Why why) {
    return [this, why](plan::Bucket bucket) { add(std::move(bucket), why); };
  }

  // Writes what has gathered.
  void flush();

  int64_t late_changes() const { return std::ssize(late_); }

 private:
  BucketWriter& writer_;
  std::optional<Date> cutoff_;
  std::map<std::string, plan::Bucket> gathered_;
  size_t bytes_ = 0;
  std::set<std::string> late_;  // digests of keys
};

// Hands over each bucket that has rows in the writer's target.
void find_written_buckets(const BucketWriter& writer, const BucketSource::Found& found);

}  // namespace viewtide::strategy

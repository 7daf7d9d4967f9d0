#pragma once

#include <map>
#include <span>

#include "control/outcome.h"
#include "strategy/bucket/bucket_source.h"

namespace viewtide::strategy {

// Recomputes buckets from their whole membership, and deletes the rows that they no longer give. Every step
// can be repeated.
class BucketWriter {
 public:
  using Buckets = std::span<const plan::Bucket>;

  // The rows of buckets that end at or before `frozen_through` outlive a failure to write them. The
  // references must outlive this object.
  BucketWriter(BucketSource& source, publish::QueryWriter& target, size_t batch_size,
               std::optional<Date> frozen_through, control::Quarantine& quarantine,
               control::RowCounts& counts);

  BucketSource& source() const { return source_; }
  publish::QueryWriter& target() const { return target_; }

  // By $merge. Buckets that it refuses are put off until `finish`, since the row that is in their way may
  // belong to one that has yet to be written.
  void write(Buckets buckets);
  // Writes what was put off through this process. A bucket that cannot be written goes to the quarantine.
  void finish();

 private:
  publish::RowQuery rows_of(Buckets buckets) const {
    return source_.rows_of(plan::select(source_.plan(), buckets));
  }
  std::vector<Buckets> in_batches(Buckets buckets) const;
  bool is_frozen(const plan::Bucket& bucket) const { return bucket.end && bucket.end <= frozen_through_; }
  void merge(Buckets buckets);
  bool try_at_once(Buckets buckets);
  void write_or_reject(Buckets buckets);

  BucketSource& source_;
  publish::QueryWriter& target_;
  size_t batch_size_;
  std::optional<Date> frozen_through_;
  control::Quarantine& quarantine_;
  control::RowCounts& counts_;
  std::map<std::string, plan::Bucket> put_off_;  // by key
};

}  // namespace viewtide::strategy

#pragma once

#include "strategy/bucket/bucket_writer.h"

namespace viewtide::strategy {

// Writes all of a `bucket` view's buckets, for a build, a rescan or a sweep.
class BucketScan {
 public:
  // No row of a bucket that ends at or before `frozen_through` is deleted. The references must outlive this
  // object.
  BucketScan(BucketWriter& writer, publish::Target& target, publish::Checkpointer& checkpointer,
             const control::Quarantine& quarantine, control::RowCounts& counts,
             std::optional<Date> frozen_through)
      : writer_(writer),
        target_(target),
        checkpointer_(checkpointer),
        quarantine_(quarantine),
        counts_(counts),
        frozen_through_(frozen_through) {}

  enum class Guard { none, deletes };
  // Those that end after `cutoff`.
  void write(std::optional<Date> cutoff, Guard guard);
  // Those that are frozen, have members, and have no rows.
  void write_missing_history();

 private:
  void write_at_once(const plan::Selection& all, bool& guarded);
  void guard_blindly(const std::string& cause);

  BucketWriter& writer_;
  publish::Target& target_;
  publish::Checkpointer& checkpointer_;
  const control::Quarantine& quarantine_;
  control::RowCounts& counts_;
  std::optional<Date> frozen_through_;
};

}  // namespace viewtide::strategy

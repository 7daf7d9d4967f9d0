#pragma once

#include <optional>

#include "refresh/attempt.h"
#include "refresh/bucket_writer.h"

namespace viewtide::refresh {

// Writes all of a `bucket` view's buckets, for a build, a rescan or a sweep.
class BucketScan {
 public:
  // No row of a bucket that ends at or before `frozen_through` is deleted. The references must outlive this
  // object.
  BucketScan(const Attempt& attempt, BucketWriter& writer, std::optional<Date> frozen_through)
      : attempt_(attempt),
        plan_(attempt.source.plan),
        delivery_(attempt.delivery),
        writer_(writer),
        frozen_through_(frozen_through) {}

  enum class Guard { none, deletes };
  // Those that end after `cutoff`.
  void write(std::optional<Date> cutoff, Guard guard);

 private:
  void write_at_once(const Selection& all, bool& guarded);
  void guard_blindly(const std::string& cause);
  Damage::FieldNames foreign_fields(const Selection& all) const;

  const Attempt& attempt_;
  const plan::Plan& plan_;
  Delivery& delivery_;
  BucketWriter& writer_;
  std::optional<Date> frozen_through_;
};

}  // namespace viewtide::refresh

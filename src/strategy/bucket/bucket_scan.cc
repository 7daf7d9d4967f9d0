#include "strategy/bucket/bucket_scan.h"

#include "base/hash.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "mongo/error.h"
#include "publish/refusals.h"
#include "strategy/bucket/dirty_buckets.h"

namespace viewtide::strategy {

using plan::Bucket;
using Strays = publish::QueryWriter::Strays;
using Why = DirtyBuckets::Why;

void BucketScan::write(std::optional<Date> cutoff, Guard guard) {
  BucketSource& source = writer_.source();
  plan::Selection all = plan::select_all(source.plan(), cutoff);
  all.target_stages = plan::select_all(source.plan(), frozen_through_).target_stages;
  bool guarded = guard == Guard::none;
  const auto at_once = [&] { write_at_once(all, guarded); };
  auto refusal = publish::refusal_of(at_once);
  if (refusal && (source.quarantine_failing(all) || !guarded)) refusal = publish::refusal_of(at_once);
  if (!refusal) return;

  // Some row cannot be written. Bucket by bucket, it can be found and set aside.
  if (!guarded) guard_blindly(refusal->cause);
  target_.try_to_align_indexes();
  DirtyBuckets dirty(writer_, cutoff);
  source.find_members(all.source_filter, dirty.adder(Why::read_again));
  find_written_buckets(writer_, [&](Bucket bucket) {
    if (!frozen_through_ || !bucket.end || *bucket.end > *frozen_through_) {
      dirty.add(std::move(bucket), Why::read_again);
    }
  });
  dirty.flush();
}

// Deletes come last, so that readers never find the view empty, unless they are in the way of a unique index.
void BucketScan::write_at_once(const plan::Selection& all, bool& guarded) {
  publish::QueryWriter& rows = writer_.target();
  const publish::RowQuery query = writer_.source().rows_of(all);
  publish::QueryWriter::Survey found = rows.survey(query, Strays::count);
  const int64_t strays = found.impact.deletes + found.impact.gains;
  int64_t written = 0;
  if (!guarded) {
    if (checkpointer_.must_lose_nothing()) found.impact.foreign_fields = rows.foreign_fields(query);
    target_.guard(found.impact);
    checkpointer_.mark_unfinished();
    guarded = true;
  }
  try {
    target_.align_indexes();
    if (found.differing > 0) written = rows.merge(query, found);
    if (strays > 0) rows.survey(query, Strays::remove);
  } catch (const mongo::Error& error) {
    if (error.code() != mongo::code::kDuplicateKey || strays == 0) throw;
    rows.survey(query, Strays::remove);
    target_.align_indexes();
    written = rows.merge(query, found);
  }
  counts_.written += written;
}

// With the result not known, every row has to count as one that may go.
void BucketScan::guard_blindly(const std::string& cause) {
  const int64_t rows = writer_.target().estimate_rows();
  if (rows > 0 && (quarantine_.halts() || checkpointer_.must_lose_nothing())) {
    throw Error(cause + ". Mend the data or the pipeline; the next refresh tries again");
  }
  target_.guard({.rows = rows, .deletes = rows});
  checkpointer_.mark_unfinished();
}

void BucketScan::write_missing_history() {
  std::set<std::string> written;
  find_written_buckets(writer_,
                       [&](const Bucket& bucket) { written.insert(digest(bson::ordered_key(bucket.key))); });
  DirtyBuckets missing(writer_, std::nullopt);
  writer_.source().find_members(bson::doc(), [&](Bucket bucket) {
    if (!bucket.end || bucket.end > frozen_through_ ||
        written.contains(digest(bson::ordered_key(bucket.key)))) {
      return;
    }
    missing.add(std::move(bucket), Why::read_again);
  });
  missing.flush();
}

}  // namespace viewtide::strategy

#include "refresh/bucket_scan.h"

#include "mongo/cursor.h"
#include "refresh/dirty_buckets.h"
#include "refresh/refusals.h"

namespace viewtide::refresh {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Value;

using Strays = BucketWriter::Strays;

void BucketScan::write(std::optional<Date> cutoff, Guard guard) {
  Selection all = select_all(plan_, cutoff);
  all.target_stages = select_all(plan_, frozen_through_).target_stages;
  bool guarded = guard == Guard::none;
  const auto at_once = [&] { write_at_once(all, guarded); };
  auto refusal = refusal_of(at_once);
  if (refusal && (writer_.quarantine_culprits(all) || !guarded)) refusal = refusal_of(at_once);
  if (!refusal) return;

  // Some row cannot be written. Bucket by bucket, it can be found and set aside.
  if (!guarded) guard_blindly(refusal->cause);
  delivery_.try_to_align_indexes();
  DirtyBuckets dirty(attempt_, writer_, cutoff);

  dirty.add_members(all.source_filter);
  dirty.add_rows(writer_.target(), [&](const Bucket& bucket) {
    return !frozen_through_ || !bucket.end || *bucket.end > *frozen_through_;
  });
  dirty.flush();
}

// Deletes come last, so that readers never find the view empty, unless they are in the way of a unique
// index.
void BucketScan::write_at_once(const Selection& all, bool& guarded) {
  BucketWriter::Survey found = writer_.survey(all, Strays::count);
  const int64_t strays = found.damage.deletes;
  if (!guarded) {
    found.damage.foreign_fields = foreign_fields(all);
    delivery_.guard(found.damage);
    delivery_.unsettle();
    guarded = true;
  }
  try {
    delivery_.align_indexes();
    if (found.differing > 0) writer_.merge(all, found.null_keys);
    if (strays > 0) writer_.survey(all, Strays::remove);
  } catch (const mongo::Error& error) {
    if (error.code() != mongo::code::kDuplicateKey || strays == 0) throw;
    writer_.survey(all, Strays::remove);
    delivery_.align_indexes();
    writer_.merge(all, found.null_keys);
  }
  attempt_.outcome.rows.written += found.differing;
}

// With the result not known, every row has to count as one that may go.
void BucketScan::guard_blindly(const std::string& cause) {
  const int64_t rows = mongo::estimate_count(attempt_.client, attempt_.view.target);
  if (rows > 0 && (attempt_.quarantine.halts() || delivery_.must_lose_nothing())) {
    throw Error(cause + ". Mend the data or the pipeline; the next refresh tries again");
  }
  delivery_.guard({.rows = rows, .deletes = rows});
  delivery_.unsettle();
}

// The top-level fields that the target's rows have and the view's have not. Frozen rows keep theirs.
Damage::FieldNames BucketScan::foreign_fields(const Selection& all) const {
  Damage::FieldNames fields;
  if (!delivery_.must_lose_nothing()) return fields;
  const Owned names = array({doc("$replaceWith", doc("field", doc("$objectToArray", "$$ROOT"))),
                             doc("$unwind", "$field"), doc("$group", doc("_id", "$field.k"))});
  const mongo::Namespace& target = attempt_.view.target;
  mongo::Cursor(attempt_.client, target.database,
                mongo::aggregate_command(
                    target, bson::ArrayBuilder().add_all(all.target_stages).add_all(names).finish()))
      .for_each([&](Value name) { fields.emplace(name["_id"].as_string()); });
  const Owned produced =
      bson::ArrayBuilder().add_all(all.source_stages).add_all(plan_.buckets->rest).add_all(names).finish();
  attempt_.point.aggregate(attempt_.view.source, produced, plan_.options).for_each([&](Value name) {
    fields.erase(std::string(name["_id"].as_string()));
  });
  return fields;
}

}  // namespace viewtide::refresh

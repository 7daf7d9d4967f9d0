#include "refresh/dirty_buckets.h"

#include <algorithm>

#include "base/hash.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "mongo/filters.h"
#include "refresh/batcher.h"
#include "refresh/culprits.h"
#include "refresh/refusals.h"
#include "refresh/rows_query.h"

namespace viewtide::refresh {

using bson::doc;
using bson::Owned;
using bson::Value;

DirtyBuckets::DirtyBuckets(const Attempt& attempt, BucketWriter& writer, std::optional<Date> cutoff)
    : attempt_(attempt),
      plan_(*attempt.source.plan.buckets),
      to_members_(
          bson::ArrayBuilder().add_all(plan_.to_members).add_all(to_buckets(plan_, plan_.key)).finish()),
      to_candidates_(bson::ArrayBuilder()
                         .add_all(plan_.to_candidates)
                         .add_all(to_buckets(plan_, plan_.candidate_key))
                         .finish()),
      writer_(writer),
      cutoff_(cutoff) {}

void DirtyBuckets::add_matching(Value filter, Value stages, bool occupied, Value first) {
  const Owned match =
      doc("$match", sparing_quarantined(first.present() ? doc() : Owned(filter), attempt_.quarantine));
  const Owned pipeline = bson::ArrayBuilder().add_all(first).add(match).add_all(stages).finish();
  attempt_.point.aggregate(attempt_.view.source, pipeline, attempt_.source.plan.options)
      .for_each([&](Value found) {
        Bucket bucket = bucket_from(found);
        bucket.occupied = occupied;
        add(std::move(bucket));
      });
}

void DirtyBuckets::add_members(Value filter) { add_members(filter, {}, true); }

void DirtyBuckets::add_members_by_id(std::span<const Value> ids) {
  add_members(mongo::equals_any("_id", ids),
              mongo::documents_with_ids(attempt_.source.catalog.inputs.front(), ids), true);
}

void DirtyBuckets::add_members(Value filter, Value first, bool occupied) {
  if (!refusal_of([&] { add_matching(filter, to_members_, occupied, first); })) return;
  find_culprits(attempt_.point, attempt_.view.source, filter, to_members_, attempt_.source.plan.options,
                [&](publish::Rejection rejection) { attempt_.quarantine.add(std::move(rejection)); });
  add_matching(filter, to_members_, occupied, first);
}

void DirtyBuckets::add_candidates(Value filter) {
  if (!refusal_of([&] { add_matching(filter, to_candidates_, false); })) return;
  add_members(filter, {}, false);
  // The filters were shielding the key from these. They have no bucket, which is no fault.
  std::vector<Owned> keyless;
  find_culprits(attempt_.point, attempt_.view.source, filter, to_candidates_, attempt_.source.plan.options,
                [&](publish::Rejection rejection) { keyless.push_back(std::move(rejection.id)); });
  const Owned others = doc(
      "$nor", bson::array({mongo::equals_any("_id", std::vector<Value>(keyless.begin(), keyless.end()))}));
  add_matching(doc("$and", bson::array({filter, others})), to_candidates_, false);
}

bool DirtyBuckets::add_former_members(const std::vector<Value>& documents) {
  return add_documents(documents, to_members_);
}

bool DirtyBuckets::add_former_candidates(const std::vector<Value>& documents) {
  return add_documents(documents, to_candidates_);
}

bool DirtyBuckets::add_documents(std::span<const Value> documents, Value stages) {
  Batcher batcher(documents.size(), documents.size());
  bool all_evaluated = true;
  while (!documents.empty()) {
    const Evaluation evaluation = batcher.next(
        [&](size_t most) {
          const auto some = first_few(documents, most);

          return Batcher::Query{some.size(), query_over_rows(attempt_.source, bson::array_of(some), stages)};
        },
        [&](Value command) {
          return mongo::Cursor(attempt_.client, attempt_.view.source.database, command);
        });
    for (const delta::Evaluated& found : evaluation.results.documents) add(bucket_from(found.document));
    all_evaluated = all_evaluated && !evaluation.error;
    documents = documents.subspan(evaluation.inputs);
  }
  return all_evaluated;
}

void DirtyBuckets::add_rows(const mongo::Namespace& target,
                            const std::function<bool(const Bucket&)>& wanted) {
  mongo::Cursor(attempt_.client, target.database,
                mongo::aggregate_command(target, to_buckets(plan_, plan_.row_key())))
      .for_each([&](Value found) {
        if (Bucket bucket = bucket_from(found); wanted(bucket)) add(std::move(bucket));
      });
}

void DirtyBuckets::add_missing_history(const mongo::Namespace& target, Date cutoff) {
  std::set<std::string> present;
  add_rows(target, [&](const Bucket& bucket) {
    present.insert(digest(bson::ordered_key(bucket.key)));
    return false;
  });
  is_passed_over_ = [cutoff, present = std::move(present)](const Bucket& bucket) {
    return !bucket.end || *bucket.end > cutoff || present.contains(digest(bson::ordered_key(bucket.key)));
  };
  add_members(doc());
  is_passed_over_ = nullptr;
}

bool DirtyBuckets::add_key(Value key) {
  const Owned query =
      query_over_rows(attempt_.source, bson::array({doc()}), to_buckets(plan_, bson::literal(key)));
  return add(
      bucket_from(mongo::Cursor(attempt_.client, attempt_.view.source.database, query).batch().first()));
}

bool DirtyBuckets::add(Bucket bucket) {
  constexpr size_t kMostBytes = size_t{2} << 20U;
  if (is_passed_over_ && is_passed_over_(bucket)) return false;
  if (cutoff_ && bucket.end && *bucket.end <= *cutoff_) {
    if (counting_late_ && late_.insert(digest(bson::ordered_key(bucket.key))).second) {
      ++attempt_.outcome.late_changes;
    }
    return false;
  }
  const auto [entry, added] = gathered_.try_emplace(bson::ordered_key(bucket.key), bucket);
  entry->second.occupied = entry->second.occupied || bucket.occupied;
  if (added) bytes_ += entry->first.size() + sizeof bucket;
  if (bytes_ >= kMostBytes) flush();
  return true;
}

void DirtyBuckets::flush() {
  std::vector<Bucket> live;
  for (auto& [order, bucket] : std::exchange(gathered_, {})) live.push_back(std::move(bucket));
  bytes_ = 0;
  std::ranges::stable_sort(live, {}, &Bucket::start);
  writer_.write(live);
}

}  // namespace viewtide::refresh

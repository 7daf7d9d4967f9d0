#include "strategy/bucket/bucket_source.h"

#include "bson/builder.h"
#include "evaluate/batcher.h"
#include "evaluate/failing_documents.h"
#include "mongo/filters.h"
#include "plan/rewrite/deferral.h"
#include "plan/rewrite/whole_pipeline.h"
#include "publish/refusals.h"

namespace viewtide::strategy {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Value;

namespace {

void read_buckets(mongo::Cursor cursor, bool occupied, const BucketSource::Found& found) {
  cursor.for_each([&](Value result) {
    plan::Bucket bucket = plan::bucket_from(result);
    bucket.occupied = occupied;
    found(std::move(bucket));
  });
}

}  // namespace

BucketSource::BucketSource(const mongo::Collection& source, const plan::Plan& plan,
                           evaluate::Evaluator& evaluator, control::Quarantine& quarantine)
    : source_(source),
      plan_(*plan.bucket()),
      trial_(plan.whole.trial),
      holds_its_own_rows_(plan.writes.reads_target && !plan_.grouping),
      evaluator_(evaluator),
      quarantine_(quarantine),
      to_members_(bson::concatenated(plan_.to_members, plan::to_buckets(plan_, plan_.key))),
      to_candidates_(bson::concatenated(plan_.to_candidates, plan::to_buckets(plan_, plan_.candidate_key))) {}

void BucketSource::find_members(Value filter, const Found& found) {
  find_or_quarantine(filter, [&] { find(filter, to_members_, Members::seen, found); });
}

void BucketSource::find_members_by_id(std::span<const Value> ids, const Found& found) {
  find_or_quarantine(mongo::equals_any("_id", ids), [&] {
    read_buckets(evaluator_.over_ids(source_, ids, sparing(doc(), to_members_)), /*occupied=*/true, found);
  });
}

void BucketSource::find_candidates(Value filter, const Found& found) {
  if (!publish::refusal_of([&] { find(filter, to_candidates_, Members::unknown, found); })) return;
  find_or_quarantine(filter, [&] { find(filter, to_members_, Members::unknown, found); });
  // The filters were shielding the key from these. They have no bucket, which is no fault.
  std::vector<Owned> keyless;
  evaluate::find_failing_documents(
      evaluator_, source_.name, filter, to_candidates_,
      [&](control::Rejection rejection) { keyless.push_back(std::move(rejection.id)); });
  const Owned others =
      doc("$nor", array({mongo::equals_any("_id", std::vector<Value>(keyless.begin(), keyless.end()))}));
  find(doc("$and", array({filter, others})), to_candidates_, Members::unknown, found);
}

bool BucketSource::find_former_members(std::span<const Value> documents, const Found& found) {
  return find_former(documents, to_members_, found);
}

bool BucketSource::find_former_candidates(std::span<const Value> documents, const Found& found) {
  return find_former(documents, to_candidates_, found);
}

void BucketSource::find_buckets_of_rows(std::span<const Value> rows, const Found& found) {
  if (!rows.empty()) find_former(rows, plan::to_buckets(plan_, plan_.row_key()), found);
}

plan::Bucket BucketSource::bucket_with_key(Value key) {
  return plan::bucket_from(
      evaluator_.over_rows(array({doc()}), plan::to_buckets(plan_, bson::literal(key))).batch().first());
}

int64_t BucketSource::count(Value filter) {
  return evaluator_.over_collection(source_.name, array({doc("$match", filter), doc("$count", "count")}))
      .batch()
      .first()["count"]
      .as_int64();
}

publish::RowQuery BucketSource::rows_of(const plan::Selection& selection) const {
  return {sparing(selection.source_filter, bson::concatenated(selection.source_stages, plan_.rest)),
          selection.target_stages};
}

bool BucketSource::quarantine_failing(Value filter) { return quarantine_failing(filter, trial_); }

bool BucketSource::quarantine_failing(const plan::Selection& selection) {
  const plan::Stage keyed = plan::defer_arguments(plan::stages_of(plan_.rest)).front();
  return quarantine_failing(
      evaluate::sparing_quarantined(selection.source_filter, quarantine_),
      bson::concatenated(selection.source_stages, array({keyed.document(), plan::measuring_stage()})));
}

bool BucketSource::quarantine_failing(Value filter, Value trial) {
  const size_t before = quarantine_.size();
  evaluate::find_failing_documents(
      evaluator_, source_.name, filter, trial,
      [&](control::Rejection rejection) { quarantine_.add(std::move(rejection)); });
  return quarantine_.size() > before;
}

void BucketSource::find(Value filter, Value stages, Members members, const Found& found) {
  read_buckets(evaluator_.over_collection(source_.name, sparing(filter, stages)), members == Members::seen,
               found);
}

void BucketSource::find_or_quarantine(Value filter, const std::function<void()>& find) {
  if (!publish::refusal_of(find)) return;
  quarantine_failing(filter, to_members_);
  find();
}

bool BucketSource::find_former(std::span<const Value> documents, Value stages, const Found& found) {
  evaluate::Batcher batcher(stages, documents.size(), documents.size());
  bool all_evaluated = true;
  while (!documents.empty()) {
    const evaluate::Evaluation evaluation = batcher.next([&](size_t most) -> evaluate::Batcher::Batch {
      const auto some = evaluate::first_few(documents, most);
      return {some.size(),
              [this, some](Value pipeline) { return evaluator_.over_rows(bson::array_of(some), pipeline); }};
    });
    for (const dataflow::Evaluated& result : evaluation.results.documents) {
      found(plan::bucket_from(result.document));
    }
    all_evaluated = all_evaluated && !evaluation.error;
    documents = documents.subspan(evaluation.inputs);
  }
  return all_evaluated;
}

Owned BucketSource::sparing(Value filter, Value stages) const {
  return bson::concatenated(array({doc("$match", evaluate::sparing_quarantined(filter, quarantine_))}),
                            stages);
}

}  // namespace viewtide::strategy

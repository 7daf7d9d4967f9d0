#include "strategy/bucket/bucket_changes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "bson/builder.h"
#include "evaluate/batcher.h"
#include "mongo/filters.h"

namespace viewtide::strategy {

using bson::doc;
using bson::Owned;
using bson::Value;
using Why = DirtyBuckets::Why;

// A frozen bucket is not written, so what kept it incomplete stays in quarantine until it is mended or
// thawed.
void BucketChanges::retry(std::span<const control::Rejection> rejections,
                          control::Quarantine& quarantine) const {
  using Kind = control::Rejection::Kind;
  std::vector<Value> ids;
  for (const control::Rejection& rejection : rejections) {
    if (rejection.kind == Kind::document) ids.push_back(rejection.id);
    if (rejection.kind == Kind::bucket &&
        !dirty_.add(source_.bucket_with_key(rejection.id), Why::read_again)) {
      quarantine.add(rejection);
    }
  }
  if (ids.empty()) return;
  const Owned filter = mongo::equals_any("_id", ids);
  source_.quarantine_failing(filter);
  source_.find_members(filter, dirty_.adder(Why::changed));
}

// A document is in the bucket that it has now, and was in those of its pre-images.
void BucketChanges::add_streamed(detect::Tracker& stream, const detect::Slice& slice) const {
  const auto changes = stream.changes(slice);
  for (auto batch = changes->next(); !batch.empty(); batch = changes->next()) {
    std::vector<Value> ids;
    std::vector<Value> images;
    for (const detect::Change& change : batch) {
      ids.push_back(change.id);
      if (change.before.present()) images.push_back(change.before);
    }
    // The pipeline fails on an image only if the document was then in no bucket.
    source_.find_former_members(images, dirty_.adder(Why::changed));
    for (std::span<const Value> rest = ids; !rest.empty();) {
      const auto some = evaluate::first_few(rest, rest.size());
      source_.find_members_by_id(some, dirty_.adder(Why::changed));
      // Such a document takes its row along to its new partition, even as a filter drops it.
      if (source_.holds_its_own_rows()) {
        source_.find_candidates(mongo::equals_any("_id", some), dirty_.adder(Why::read_again));
      }
      rest = rest.subspan(some.size());
    }
    outcome_.changes += std::ssize(batch);
    outcome_.documents_read += std::ssize(batch);
  }
}

bool BucketChanges::add_stamped(detect::WatermarkTracker& watermark, detect::ReadPoint& point,
                                const detect::Slice& slice) const {
  for (const detect::DirtyQuery& query : watermark.source_queries(slice.after, slice.through)) {
    add_matching(query.filter, Why::read_again);
  }
  add_past_mark(slice);

  bool traced = true;
  const auto& key_inputs = source_.plan().key_inputs;
  const Why why = slice.after["tombstones"] != slice.through["tombstones"] ? Why::changed : Why::read_again;
  const auto tombstones = detect::list_by_queries(
      point, watermark.tombstone_queries(slice.after, slice.through), view_.batch_size);
  for (auto batch = tombstones->next(); !batch.empty(); batch = tombstones->next()) {
    std::vector<Owned> documents;
    for (const detect::Change& change : batch) {
      const Owned& document = documents.emplace_back(bson::with(change.before, "_id", change.id));
      traced = traced && key_inputs && std::ranges::all_of(*key_inputs, [&](const std::string& path) {
                 return document.at_path(path).present();
               });
    }
    traced = source_.find_former_candidates(std::vector<Value>(documents.begin(), documents.end()),
                                            dirty_.adder(why)) &&
             traced;
    outcome_.changes += std::ssize(batch);
  }
  if (!traced) {
    log::warn(fmt::format(
        "{}: sweeping, because a tombstone lacks a field that the bucket's key is made from", view_.name));
  }
  return traced;
}

// The lookback reads documents again, and their buckets are compared before anything is written. Only stamps
// past the mark are sure to be changes.
void BucketChanges::add_past_mark(const detect::Slice& slice) const {
  const Value mark = slice.after["mark"];
  if (!mark.present() || mark == slice.through["mark"]) return;
  const Owned past = doc(view_.watermark->field, doc({{"$gt", mark}, {"$lte", slice.through["mark"]}}));
  source_.find_members(past, dirty_.adder(Why::changed));
  if (view_.freeze_after) source_.find_candidates(past, dirty_.adder(Why::changed));
}

// A group's key is in its row's. A window's row is a document of the source, which knows its partition.
bool BucketChanges::add_overwritten(std::span<const publish::Overwrite> overwrites,
                                    publish::QueryWriter& target) const {
  if (std::ranges::any_of(overwrites, &publish::Overwrite::may_have_had_another_key)) return false;
  const plan::BucketPlan& plan = source_.plan();
  std::vector<Value> ids;
  std::vector<Owned> keys;
  for (const publish::Overwrite& overwrite : overwrites) {
    ids.push_back(overwrite.id);
    std::vector<plan::Assignment> key;
    for (const auto& [path, value] : overwrite.key_values) key.push_back({std::string(path), value});
    if (!key.empty()) keys.push_back(plan::nest(key));
  }
  const BucketSource::Found add = dirty_.adder(Why::read_again);
  if (plan.grouping || !one_of("_id", view_.key)) {
    source_.find_buckets_of_rows(std::vector<Value>(keys.begin(), keys.end()), add);
    return true;
  }
  for (std::span<const Value> rest = ids; !rest.empty();) {
    const auto some = evaluate::first_few(rest, detect::kMostChanges);
    source_.find_members_by_id(some, add);
    target
        .read(bson::concatenated(bson::array({doc("$match", mongo::equals_any("_id", some))}),
                                 plan::to_buckets(plan, plan.row_key())))
        .for_each([&](Value bucket) { add(plan::bucket_from(bucket)); });
    rest = rest.subspan(some.size());
  }
  return true;
}

void BucketChanges::add_matching(Value filter, Why why) const {
  const int64_t count = source_.count(filter);
  if (count > 0) source_.find_candidates(filter, dirty_.adder(why));
  outcome_.changes += count;
  outcome_.documents_read += count;
}

}  // namespace viewtide::strategy

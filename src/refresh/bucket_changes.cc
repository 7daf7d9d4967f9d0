#include "refresh/bucket_changes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "detect/query_feed.h"
#include "mongo/filters.h"
#include "refresh/batcher.h"
#include "refresh/culprits.h"

namespace viewtide::refresh {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Value;

bool BucketChanges::add_slice() const {
  if (watermark_ != nullptr) return add_stamped();
  add_streamed();
  return true;
}

// A frozen bucket is not written, so what kept it incomplete stays in quarantine until it is mended or
// thawed.
void BucketChanges::retry_quarantined() const {
  std::vector<Value> ids;
  for (const publish::Rejection& rejection : record_.quarantine) {
    if (rejection.kind == publish::Rejection::Kind::document) ids.push_back(rejection.id);
    if (rejection.kind == publish::Rejection::Kind::bucket && !dirty_.add_key(rejection.id)) {
      attempt_.quarantine.add(rejection);
    }
  }
  if (ids.empty()) return;
  const Owned filter = mongo::equals_any("_id", ids);
  find_culprits(attempt_.point, attempt_.view.source, filter, plan_.probe_pipeline, plan_.options,
                [&](publish::Rejection rejection) { attempt_.quarantine.add(std::move(rejection)); });
  dirty_.count_late(true);
  dirty_.add_members(filter);
  dirty_.count_late(false);
}

// A document is in the bucket that it has now, and was in those of its pre-images.
void BucketChanges::add_streamed() const {
  dirty_.count_late(true);
  const auto feed = attempt_.tracker->changes({record_.checkpoint, end_});
  for (auto changes = feed->next(); !changes.empty(); changes = feed->next()) {
    std::vector<Value> ids;
    std::vector<Value> images;
    for (const detect::Change& change : changes) {
      ids.push_back(change.id);
      if (change.before.present()) images.push_back(change.before);
    }
    // The pipeline fails on an image only if the document was then in no bucket.
    dirty_.add_former_members(images);
    for (std::span<const Value> rest = ids; !rest.empty();) {
      const auto some = first_few(rest, rest.size());
      dirty_.add_members_by_id(some);
      rest = rest.subspan(some.size());
    }
    attempt_.outcome.changes += static_cast<int64_t>(changes.size());
    attempt_.outcome.documents_read += static_cast<int64_t>(changes.size());
  }
}

// Returns false if a tombstone does not say which bucket its document was in.
bool BucketChanges::add_stamped() const {
  const Value after = record_.checkpoint;
  for (const detect::DirtyQuery& query : watermark_->source_queries(after, end_)) {
    add_matching(query.filter);
  }
  add_news();
  bool traced = true;
  dirty_.count_late(after["tombstones"] != end_["tombstones"]);
  const auto tombstones = detect::make_query_feed(attempt_.point, watermark_->tombstone_queries(after, end_),
                                                  attempt_.view.batch_size);
  for (auto changes = tombstones->next(); !changes.empty(); changes = tombstones->next()) {
    std::vector<Owned> documents;
    for (const detect::Change& change : changes) {
      const Owned& document = documents.emplace_back(bson::with(change.before, "_id", change.id));
      traced = traced && plan_.buckets->key_inputs &&
               std::ranges::all_of(*plan_.buckets->key_inputs,
                                   [&](const std::string& path) { return document.at_path(path).present(); });
    }
    traced = dirty_.add_former_candidates({documents.begin(), documents.end()}) && traced;
    attempt_.outcome.changes += static_cast<int64_t>(changes.size());
  }
  if (!traced) {
    log::warn(
        fmt::format("{}: sweeping, because a tombstone lacks a field that the bucket's key is made from",
                    attempt_.view.name));
  }
  return traced;
}

// The lookback reads documents again, and their buckets are compared before anything is written. Only
// stamps past the mark are sure to be changes.
void BucketChanges::add_news() const {
  const Value mark = record_.checkpoint["mark"];
  if (!mark.present() || mark == end_["mark"]) return;
  dirty_.count_late(true);
  const Owned news = doc(attempt_.view.watermark->field, doc({{"$gt", mark}, {"$lte", end_["mark"]}}));
  dirty_.add_members(news);
  if (attempt_.freezing.cutoff) dirty_.add_candidates(news);
  dirty_.count_late(false);
}

void BucketChanges::add_matching(Value filter) const {
  const int64_t count =
      attempt_.point.aggregate(attempt_.view.source, array({doc("$match", filter), doc("$count", "count")}))
          .batch()
          .first()["count"]
          .as_int64();
  if (count > 0) dirty_.add_candidates(filter);
  attempt_.outcome.changes += count;
  attempt_.outcome.documents_read += count;
}

}  // namespace viewtide::refresh

#include "detect/watermark.h"

#include "bson/builder.h"

namespace viewtide::detect {

namespace {

std::vector<DirtyQuery> queries_for(const Stamps& stamps, bson::Value after, bson::Value through,
                                    bool any_odd) {
  std::vector<DirtyQuery> queries{{.collection = stamps.collection(),
                                   .filter = stamps.window(after, through),
                                   .ordered_by = stamps.field(),
                                   .listed_through = after}};
  // A rescan would leave these to be read again all the same, so they never count as new.
  if (any_odd) {
    queries.push_back(
        {.collection = stamps.collection(), .filter = stamps.odd(), .listed_through = bson::kNull});
  }
  return queries;
}

}  // namespace

WatermarkTracker::WatermarkTracker(ReadPoint& point, const config::Watermark& watermark,
                                   const mongo::Collection& source, size_t input, size_t batch_size,
                                   bson::Value checkpoint)
    : point_(point),
      watermark_(watermark),
      input_(input),
      batch_size_(batch_size),
      source_(point, source.name, watermark.field, watermark.lookback, checkpoint["mark"]) {
  if (source.time_field() == watermark.field) source_.trust_type();
  if (const auto& tombstones = watermark.tombstones) {
    // A lookback in a sequence's units means nothing to the tombstones' own stamps.
    auto lookback = watermark.lookback;
    if (lookback && std::holds_alternative<double>(*lookback)) lookback.reset();
    tombstones_.emplace(point, tombstones->collection, tombstones->watermark, lookback,
                        checkpoint["tombstones"]);
  }
}

bson::Owned WatermarkTracker::position() {
  while (generation_ != point_.generation()) {
    point_.despite_expiry([&] {
      const int generation = point_.generation();
      position_ = bson::doc({{"mark", source_.mark()},
                             {"tombstones", tombstones_ ? tombstones_->mark() : bson::Owned()},
                             {"asOf", point_.as_of()}});
      odd_ = source_.count_odd();
      generation_ = generation;
    });
  }
  return position_;
}

std::vector<DirtyQuery> WatermarkTracker::source_queries(bson::Value after, bson::Value through) {
  return queries_for(source_, after["mark"], through["mark"], odd_.total() > 0);
}

std::vector<DirtyQuery> WatermarkTracker::tombstone_queries(bson::Value after, bson::Value through) {
  if (!tombstones_) return {};
  std::vector<DirtyQuery> queries =
      queries_for(*tombstones_, after["tombstones"], through["tombstones"], true);
  for (DirtyQuery& query : queries) {
    query.tombstone_id = watermark_.tombstones->id;
    query.deleted_from = source_.collection();
  }
  return queries;
}

std::unique_ptr<ChangeCursor> WatermarkTracker::changes(const Slice& slice) {
  std::vector<DirtyQuery> queries = source_queries(slice.after, slice.through);
  for (DirtyQuery& query : tombstone_queries(slice.after, slice.through)) {
    queries.push_back(std::move(query));
  }
  for (DirtyQuery& query : queries) query.input = input_;
  return list_by_queries(point_, std::move(queries), batch_size_);
}

}  // namespace viewtide::detect

#include "detect/watermark.h"

#include "bson/builder.h"

namespace viewtide::detect {

WatermarkTracker::WatermarkTracker(ReadPoint& point, const config::View& view,
                                   const mongo::Collection& source, bson::Value checkpoint)
    : point_(point),
      view_(view),
      source_(point, view.source, view.watermark->field, view.watermark->lookback, checkpoint["mark"]) {
  if (source.time_field() == view.watermark->field) source_.trust_type();
  if (const auto& tombstones = view.watermark->tombstones) {
    // A lookback in a sequence's units means nothing to the tombstones' own stamps.
    auto lookback = view.watermark->lookback;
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
  std::vector<DirtyQuery> queries{
      {view_.source, source_.window(after["mark"], through["mark"]), source_.field()}};
  if (odd_.total() > 0) queries.push_back({view_.source, source_.odd()});
  return queries;
}

std::vector<DirtyQuery> WatermarkTracker::tombstone_queries(bson::Value after, bson::Value through) {
  if (!tombstones_) return {};
  const std::string& id = view_.watermark->tombstones->id;
  return {{tombstones_->collection(), tombstones_->window(after["tombstones"], through["tombstones"]),
           tombstones_->field(), id, view_.source},
          {tombstones_->collection(), tombstones_->odd(), "", id, view_.source}};
}

std::unique_ptr<Feed> WatermarkTracker::changes(bson::Value after, bson::Value through) {
  std::vector<DirtyQuery> queries = source_queries(after, through);
  for (DirtyQuery& query : tombstone_queries(after, through)) queries.push_back(std::move(query));
  return make_query_feed(point_, std::move(queries), view_.batch_size);
}

}  // namespace viewtide::detect

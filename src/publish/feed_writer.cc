#include "publish/feed_writer.h"

#include "bson/ordered_key.h"

namespace viewtide::publish {
namespace {

// Otherwise the rows that the view wrote last are not there to be an entry's `before`.
bool has_the_same_target(const preflight::Preflight& checked) {
  const auto& [deployment, record, target] = checked.target_info;
  if (!record || !record->as_of || !record->owns(target)) return false;
  if (checked.restored && checked.restored->cause == control::RescanCause::target) return false;
  // A view that discards has no rows until the application makes the collection.
  return record->contents.target_uuid == target.uuid || record->contents.target_uuid.empty();
}

bson::Owned row_in(bson::Value document, const RowMerger& merger) {
  return document.present() && merger.holds_row(document) ? merger.our_part_of(document) : nullptr;
}

}  // namespace

FeedWriter::FeedWriter(const config::View& view, const preflight::Preflight& checked,
                       const detect::ReadPoint& point)
    : key_(view.key),
      is_wanted_(view.feed.has_value()),
      had_feed_(checked.target_info.record && checked.target_info.record->feed),
      point_(point),
      upstream_as_of_(checked.source.upstream.as_of),
      checked_at_(checked.target_info.deployment.now) {
  const auto& record = checked.target_info.record;
  if (!record) return;
  if (record->feed) earlier_id_ = record->feed->last;
  if (!is_wanted_ || !has_the_same_target(checked)) return;

  if (record->feed && record->feed->key == key_) state_ = record->feed;
  // A view that is given a feed has it from this refresh on, unless it is half way through other work.
  if (!record->feed && record->finished && record->contents.definition == checked.source.plan.definition) {
    state_ = new_state();
  }
}

control::FeedState FeedWriter::new_state() const {
  const int64_t start = control::next_feed_id(earlier_id_, now());
  return {.start = start, .last = start, .key = key_};
}

bson::Owned FeedWriter::unfinished() const {
  if (state_) return state_->to_bson();
  return had_feed_ ? bson::Owned(nullptr) : bson::Owned();
}

bson::Owned FeedWriter::finished() const {
  return is_wanted_ && !state_ ? new_state().to_bson() : unfinished();
}

FeedWriter::Batch FeedWriter::describe(std::span<const RowEffect> effects, const RowMerger& merger) const {
  Batch batch{.state = state_.value()};
  const Date time = now();
  const Date as_of = std::min(point_.as_of(), upstream_as_of_);
  const auto add = [&](bson::Owned before, bson::Owned after) {
    const int64_t id = control::next_feed_id(batch.state.last, time);
    bson::Owned key = merger.key().values_of(after.is_nullish() ? before : after);
    batch.entries.push_back({id, std::exchange(batch.state.last, id), std::move(key), std::move(before),
                             std::move(after), as_of});
  };
  // Under a collation a row can go from 'a' to 'A', which a reader would take for two keys.
  const auto is_spelled_anew = [&](bson::Value before, bson::Value after) {
    return !merger.key().collation().is_simple() && !before.is_nullish() && !after.is_nullish() &&
           bson::ordered_key(merger.key().values_of(before)) !=
               bson::ordered_key(merger.key().values_of(after));
  };

  for (const RowEffect& effect : effects) {
    bson::Owned before = row_in(effect.before, merger);
    bson::Owned after = row_in(effect.after, merger);
    if (is_spelled_anew(before, after)) add(std::exchange(before, nullptr), nullptr);
    if (before != after) add(std::move(before), std::move(after));
  }
  return batch;
}

}  // namespace viewtide::publish

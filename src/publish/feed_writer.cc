#include "publish/feed_writer.h"

#include "bson/ordered_key.h"

namespace viewtide::publish {
namespace {

// Otherwise the view's documents are not just those that it wrote last, and the difference has no entries.
bool has_the_same_rows(const preflight::Preflight& checked) {
  const auto& [deployment, record, target] = checked.target_info;
  // An election after which the oplog has wrapped is enough to suspect a restore, and must not cost the feed.
  if (!record || !record->as_of || !record->owns(target) || checked.target_was_remade) return false;
  if (checked.adopting || record->contents.owns.filter != checked.owns.filter) return false;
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
      on_record_(checked.target_info.record ? checked.target_info.record->feed : std::nullopt),
      point_(point),
      upstream_as_of_(checked.source.upstream.as_of),
      checked_at_(checked.target_info.deployment.now) {
  const auto& record = checked.target_info.record;
  if (!record || !is_wanted_ || !has_the_same_rows(checked)) return;

  if (record->has_live_feed()) {
    if (on_record_.value().key == key_) state_ = on_record_;
  } else if (record->finished && record->contents.definition == checked.source.plan.definition) {
    // A view that is given a feed has it from this refresh on, unless it is half way through other work.
    state_ = new_state();
  }
}

control::FeedState FeedWriter::new_state() const {
  const int64_t start = control::next_feed_id(on_record_ ? on_record_->last : 0, now());
  return {.origin = on_record_ ? on_record_->origin : start, .start = start, .last = start, .key = key_};
}

bson::Owned FeedWriter::unfinished() const {
  if (state_) return state_->to_bson();
  return on_record_ ? bson::with(on_record_->to_bson(), "ended", true) : bson::Owned();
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

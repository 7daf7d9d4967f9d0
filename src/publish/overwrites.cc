#include "publish/overwrites.h"

#include <algorithm>

#include "bson/ordered_key.h"
#include "evaluate/batcher.h"
#include "mongo/filters.h"

namespace viewtide::publish {

Overwrites::Overwrites(const preflight::Preflight& checked, Checkpointer& checkpointer,
                       detect::TargetTracker* tracker)
    : checked_(checked), checkpointer_(checkpointer), tracker_(tracker) {
  if (!checked.owns.has_fields()) {
    if (checkpointer.record().followed.present()) checkpointer.note("followed", bson::doc());
    return;
  }
  if (tracker != nullptr) {
    checkpointer.note("followed", tracker->position());
    return;
  }
  // With no stream the comparison is part of a sweep, or has the interval that a sweep has by default.
  const bson::Value last = checkpointer.record().followed["comparedAt"];
  const Date now = checked.target_info.deployment.now;
  is_comparison_due_ =
      !last.present() || checkpointer.sweep_is_due() ||
      (!checked.source.plan.sweep_interval() && now - last.as_date() >= config::Watermark().sweep);
  if (is_comparison_due_) checkpointer.note("followed", bson::doc("comparedAt", now));
}

std::optional<std::vector<Overwrite>> Overwrites::find() {
  if (is_comparison_due_) return std::nullopt;
  std::vector<Overwrite> overwrites;
  if (tracker_ == nullptr) return overwrites;
  const auto events = tracker_->overwrites_since(checkpointer_.record().followed);
  if (!events) return std::nullopt;
  const dataflow::RowKey key(checked_.owns.key);
  for (const auto& [id, may_have_lost_key] : *events) {
    overwrites.push_back({id, key.is_id() ? key.values_of(bson::doc("_id", id)) : bson::Owned(),
                          may_have_lost_key && !key.is_id() && checked_.owns.inserts});
  }
  if (!key.is_id()) read_keys(overwrites);
  return overwrites;
}

// They are in the order of their _ids.
void Overwrites::read_keys(std::span<Overwrite> overwrites) const {
  const dataflow::RowKey key(checked_.owns.key);
  const mongo::Collection& target = checked_.target_info.target;
  bson::DocumentBuilder fields;
  for (const std::string& name : plan::top_levels_of(checked_.owns.identity())) fields.add(name, 1);
  const bson::Owned projection = bson::array({bson::doc("$project", fields.finish())});
  std::vector<bson::Value> ids;
  ids.reserve(overwrites.size());
  for (const Overwrite& overwrite : overwrites) ids.push_back(overwrite.id);
  for (std::span<const bson::Value> rest = ids; !rest.empty();) {
    const auto some = evaluate::first_few(rest, detect::kMostChanges);
    const bson::Owned pipeline = bson::concatenated(mongo::documents_with_ids(target, some), projection);
    mongo::Cursor(checkpointer_.fence().client(), target.name.database,
                  mongo::aggregate_command(target.name, pipeline))
        .for_each([&](bson::Value document) {
          const auto found =
              std::ranges::lower_bound(overwrites, bson::ordered_key(document["_id"]), {},
                                       [](const Overwrite& other) { return bson::ordered_key(other.id); });
          if (found != overwrites.end()) found->key_values = key.values_of(document);
        });
    rest = rest.subspan(some.size());
  }
}

}  // namespace viewtide::publish

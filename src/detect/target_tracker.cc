#include "detect/target_tracker.h"

#include "bson/ordered_key.h"
#include "detect/change_stream.h"
#include "mongo/catalog.h"

namespace viewtide::detect {
namespace {

size_t bytes_of(const Overwrite& overwrite) { return sizeof overwrite + overwrite.id.bytes().size(); }

UpdateFilter updates_that_matter(const plan::Footprint& view) {
  const plan::Ownership& owns = view.owns;
  // Once the last of another's fields is removed, a document that has no row may be the view's to delete.
  UpdateFilter updates{.touching = owns.identity(), .any_removal = owns.has_bare_rows};
  updates.touching.insert(owns.paths.begin(), owns.paths.end());
  updates.touching.merge(plan::paths_read_by_query(owns.filter));
  if (owns.replaces) updates.touching.insert(plan::kWhole);
  return updates;
}

}  // namespace

TargetTracker::TargetTracker(mongo::Client& client, mongo::Topology topology, const plan::Footprint& view,
                             const Record& record, bson::Timestamp end, std::stop_token stop,
                             const Share& share)
    : client_(client),
      target_(view.target),
      records_(record.collection.collection),
      key_(view.owns.identity()) {
  const Following following{{.database = target_.database,
                             .collections = {target_.collection},
                             .updates = {{target_.collection, updates_that_matter(view)}},
                             .names_paths = true,
                             .records = records_,
                             .view = record.view},
                            [this](bson::Value event, std::vector<Change>& /*changes*/) { take(event); }};
  stream_ = make_stream_tracker(
      client, topology, following, [end] { return end; }, kMostChanges, std::move(stop));
  if (share) stream_ = share(following, std::move(stream_));
}

std::optional<std::vector<Overwrite>> TargetTracker::overwrites_since(bson::Value position) {
  if (!position["time"].present()) return std::nullopt;
  const bson::Owned end = stream_->position();
  const auto worth = [this] {
    constexpr int64_t kComparedPerMillisecond = 50;
    return Duration(mongo::estimate_count(client_, target_) / kComparedPerMillisecond);
  };
  held_.clear();
  held_bytes_ = 0;
  try {
    // No event becomes a Change, so this reads the whole slice.
    stream_->changes({position, end, worth})->next();
  } catch (const Discontinuity&) {
    return std::nullopt;
  }
  std::map<std::string, Overwrite> by_id;
  for (const auto& [transaction, overwrites] : std::exchange(held_, {})) {
    for (const Overwrite& overwrite : overwrites) {
      by_id.try_emplace(bson::ordered_key(overwrite.id), overwrite).first->second.may_have_lost_key |=
          overwrite.may_have_lost_key;
    }
  }
  std::vector<Overwrite> distinct;
  distinct.reserve(by_id.size());
  for (auto& [order, overwrite] : by_id) distinct.push_back(std::move(overwrite));
  return distinct;
}

void TargetTracker::take(bson::Value event) {
  constexpr size_t kMostBytes = size_t{32} << 20U;
  const std::string_view collection = event["ns"]["coll"].as_string();
  const std::string_view operation = event["operationType"].as_string();
  // That is how a first build appears.
  if (operation == "rename" && collection.starts_with("_viewtide.")) return;
  if (!event["documentKey"].present()) throw_replaced(event);
  const std::string transaction(event["transaction"].bytes());
  if (collection == records_) {
    if (event["transaction"].first().is_nullish()) return;
    own_.insert(transaction);
    for (const Overwrite& overwrite : held_[transaction]) held_bytes_ -= bytes_of(overwrite);
    held_.erase(transaction);
    return;
  }
  if (own_.contains(transaction)) return;
  bool may_have_lost_key = operation == "delete" || operation == "replace";
  for (const bson::Field& path : event["paths"]) {
    may_have_lost_key = may_have_lost_key || plan::overlaps(key_, path.value.as_string());
  }
  held_bytes_ += bytes_of(held_[transaction].emplace_back(event["documentKey"]["_id"], may_have_lost_key));
  if (held_bytes_ > kMostBytes) {
    throw Discontinuity(Discontinuity::Kind::backlog, "much of the target has changed");
  }
}

}  // namespace viewtide::detect

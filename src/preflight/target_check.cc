#include "preflight/target_check.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "bson/print.h"
#include "config/pipeline_ends.h"
#include "mongo/cursor.h"
#include "mongo/filters.h"
#include "plan/target/view_graph.h"

namespace viewtide::preflight {
namespace {

using OwnedKind = plan::Ownership::Kind;

// Null if the view has not written this target.
const plan::Ownership* written_part(const TargetInfo& target_info) {
  const auto& record = target_info.record;
  return record && record->owns(target_info.target) ? &record->contents.owns : nullptr;
}

bool is_read_through_a_view(const plan::Catalog& catalog, const mongo::Namespace& input) {
  return std::ranges::any_of(catalog.views, [&](const mongo::Collection& view) {
    return view.view_on() == input ||
           one_of(input, config::joined_collections(view.options["pipeline"], view.name.database));
  });
}

// Two different URIs may lead to one cluster.
void check_is_no_hidden_input(const config::View& view, const SourceInfo& source,
                              const TargetInfo& target_info) {
  if (target_info.deployment.replica_set != source.catalog.deployment.replica_set) return;
  for (const mongo::Collection& input : source.catalog.inputs) {
    if (input.uuid.empty() || input.uuid != target_info.target.uuid) continue;
    const bool through_view = is_read_through_a_view(source.catalog, input.name);
    if (!through_view && !view.has_own_cluster) continue;
    throw UsageError(fmt::format(
        "{}: {}the pipeline reads {}; choose another `target`", view.defined_at,
        through_view ? "through a MongoDB view, " : "`target_uri` leads to the source's cluster, where ",
        target_info.target.name.full_name()));
  }
}

// A unique index on the application's collection would change what the application may write.
void check_key_index(mongo::Client& client, const config::View& view, const mongo::Collection& target) {
  if (one_of("_id", view.key) || !target.exists() ||
      mongo::has_unique_index(mongo::list_indexes(client, target), view.key)) {
    return;
  }
  bson::DocumentBuilder fields;
  for (const std::string& field : view.key) fields.add(field, 1);
  throw Error(
      fmt::format("{} has no unique index on the key, which a $merge on it needs too. Run "
                  "db.getSiblingDB({}).getCollection({}).createIndex({}, {{ unique: true }})",
                  target.name.full_name(), bson::to_text(bson::Owned(target.name.database)),
                  bson::to_text(bson::Owned(target.name.collection)), bson::to_text(fields.finish())));
}

// A query for the documents in which the view would now write something that it has not had. Missing if there
// can be none.
bson::Owned newly_wanted(const plan::Ownership& wanted, const plan::Ownership* had) {
  const bool is_listed = wanted.kind == OwnedKind::listed_fields && !wanted.replaces;
  const bson::Owned holds = is_listed ? plan::Ownership::having_any(wanted.paths) : bson::doc();
  if (had == nullptr) return mongo::all_of({wanted.filter, holds});
  bson::ArrayBuilder ways;
  if (had->filter.present() && had->filter != wanted.filter) {
    ways.add(mongo::all_of({bson::doc("$nor", bson::array({had->filter})), holds}));
  }
  if (had->has_fields() && is_listed) {
    plan::Paths added = wanted.paths;
    std::erase_if(added, [&](const std::string& path) { return plan::covers(had->paths, path); });
    if (!added.empty()) ways.add(plan::Ownership::having_any(added));
  }
  if (had->has_fields() && !had->replaces && (!wanted.has_fields() || wanted.replaces)) {
    ways.add(had->having_foreign_fields());
  }
  return ways.count() == 0 ? bson::Owned() : mongo::all_of({wanted.filter, bson::doc("$or", ways.finish())});
}

// Follows what views read, from record to record.
class LoopFinder {
 public:
  LoopFinder(mongo::Client& client, const config::View& view, const plan::Footprint& footprint)
      : client_(client), start_(footprint), path_{view.record_name} {}

  // The names along it, if there is one.
  std::vector<std::string> find() { return leads_back(start_) ? path_ : std::vector<std::string>(); }

 private:
  bool leads_back(const plan::Footprint& reader) {
    std::set<mongo::Namespace> inputs;
    for (const plan::Region& region : reader.reads) inputs.insert(region.collection);
    for (const auto& [database, collection] : inputs) {
      for (const control::Writer& writer : control::writers_of(client_, database, {collection})) {
        const bool is_start = database == start_.target.database && writer.view == path_.front();
        if (is_start || !reader.depends_on(writer.footprint) ||
            !seen_.emplace(database, writer.view).second) {
          continue;
        }
        path_.push_back(writer.view);
        if (writer.footprint.depends_on(start_)) {
          path_.push_back(path_.front());
          return true;
        }
        if (leads_back(writer.footprint)) return true;
        path_.pop_back();
      }
    }
    return false;
  }

  mongo::Client& client_;
  const plan::Footprint& start_;
  std::vector<std::string> path_;
  std::set<std::pair<std::string, std::string>> seen_;
};

plan::Paths names_in(mongo::Client& client, const mongo::Namespace& collection, const bson::Owned& filter) {
  using bson::doc;
  const bson::Owned names = bson::array({doc("$match", mongo::all_of({filter})),
                                         doc("$replaceWith", doc("field", doc("$objectToArray", "$$ROOT"))),
                                         doc("$unwind", "$field"), doc("$group", doc("_id", "$field.k"))});
  plan::Paths found;
  mongo::Cursor(client, collection.database, mongo::aggregate_command(collection, names))
      .for_each([&](bson::Value name) {
        if (plan::can_be_owned(name["_id"].as_string())) found.emplace(name["_id"].as_string());
      });
  return found;
}

}  // namespace

Occupancy check_target(mongo::Client& client, const config::View& view, const SourceInfo& source,
                       const TargetInfo& target_info) {
  const mongo::Collection& target = target_info.target;
  check_is_no_hidden_input(view, source, target_info);
  if (view.feed && !target_info.deployment.has_oplog()) {
    throw UsageError(fmt::format(
        "{}: `feed` needs transactions, so that an entry exists exactly when its change does, and the target "
        "is on a standalone server. Make that a replica set, which may have one member, or remove `feed`",
        view.defined_at));
  }
  if (target.exists() && (target.kind != mongo::Kind::collection || target.capped())) {
    throw Error(
        fmt::format("the target {} is a view, a time-series or a capped collection, so its rows cannot be "
                    "kept; drop it, or choose another `target`",
                    target.name.full_name()));
  }
  const plan::Ownership& wanted = source.plan.writes.owns();
  const plan::Ownership* had = written_part(target_info);
  const bool is_open_ended = wanted.kind == OwnedKind::produced_fields && !wanted.replaces;
  if (has_new_claim(source.plan, target_info)) {
    check_other_views(client, view, source.plan.writes.footprint);
    if (!wanted.inserts) check_key_index(client, view, target);
    const bson::Owned query = target.exists() ? newly_wanted(wanted, had) : bson::Owned();
    if (query.present() &&
        mongo::find_one(client, view.target, query, bson::doc("projection", bson::doc("_id", 1))).present()) {
      return is_open_ended && had == nullptr ? Occupancy::unknown : Occupancy::foreign;
    }
  }
  if (had == nullptr) return Occupancy::vacant;
  // It may have stopped at a new field that someone else has written.
  return is_open_ended && target_info.record.value().state == "blocked" ? Occupancy::unknown
                                                                        : Occupancy::ours;
}

bool has_new_claim(const plan::Plan& plan, const TargetInfo& target_info) {
  const plan::Ownership* had = written_part(target_info);
  return had == nullptr || target_info.record.value().contents.definition != plan.definition ||
         had->kind != plan.writes.owns().kind;
}

void check_other_views(mongo::Client& client, const config::View& view, const plan::Footprint& footprint) {
  for (const control::Writer& other :
       control::writers_of(client, view.target.database, {view.target.collection})) {
    if (other.view == view.record_name) continue;
    auto overlap = footprint.overlap_with(other.footprint);
    if (!overlap && other.written) overlap = footprint.overlap_with({view.target, *other.written});
    if (!overlap) continue;
    if (other.footprint.owns.is_whole_collection()) {
      throw Error(fmt::format(
          "{0} belongs to the view `{1}`; choose another `target`, or run `viewtide drop {1}` first",
          view.target.full_name(), other.view));
    }
    throw Error(
        fmt::format("this view and the view `{0}` would both write {1}. If `{0}` has been edited to give "
                    "that up, refresh it first; if it is no longer wanted, run `viewtide drop {0}`",
                    other.view, *overlap));
  }
  if (const std::vector<std::string> loop = LoopFinder(client, view, footprint).find(); !loop.empty()) {
    throw Error(plan::describe_loop(loop) +
                ". If one of them is no longer wanted, `viewtide drop` forgets it");
  }
}

plan::Ownership ownership_so_far(mongo::Client& client, const plan::Plan& plan,
                                 const TargetInfo& target_info) {
  plan::Ownership owns = plan.writes.owns();
  const plan::Ownership* had = written_part(target_info);
  if (had == nullptr || !owns.has_fields()) return owns;
  owns.has_bare_rows = owns.has_bare_rows || had->has_bare_rows;
  plan::Paths earlier = had->paths;
  // A view that owned whole rows has written every field that they have.
  const bool is_edited = target_info.record.value().contents.definition != plan.definition;
  if (!had->has_fields() && (owns.kind == OwnedKind::produced_fields || is_edited)) {
    earlier = names_in(client, target_info.target.name, had->filter);
  }
  const plan::Paths identity = owns.identity();
  std::erase_if(earlier, [&](const std::string& path) { return plan::covers(identity, path); });
  owns.paths.merge(earlier);
  owns.paths = plan::outermost(owns.paths);
  return owns;
}

std::string describe_claim(const plan::Ownership& owns) {
  if (owns.kind != OwnedKind::listed_fields || owns.replaces) return "rows";
  return "values in " + plan::quoted_list({owns.paths.begin(), owns.paths.end()});
}

}  // namespace viewtide::preflight

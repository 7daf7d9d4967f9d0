#include "admin/index_advice.h"

#include <fmt/core.h>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "plan/analysis/lookups.h"
#include "plan/bucket/selection.h"
#include "plan/stage.h"

namespace viewtide::admin {
namespace {

using bson::doc;
using bson::Owned;

struct Need {
  mongo::Namespace collection;
  Owned filter;
  std::vector<std::string> fields;
  Owned collation;  // missing for that of the collection
};

// A time-series collection is scanned in the order of time, so with bounds a scan is as good as an index.
bool scans_everything(bson::Value explained) {
  for (const auto& [name, child] : explained) {
    if (name == "stage" && one_of(child.as_string(), {"COLLSCAN", "CLUSTERED_IXSCAN"})) {
      return !explained["minRecord"].present();
    }
    if (name != "rejectedPlans" && name != "command" && scans_everything(child)) return true;
  }
  return false;
}

Need range_of(const mongo::Namespace& collection, const std::string& field, Date now) {
  return {collection, doc(field, doc({{"$gte", now - std::chrono::minutes(1)}, {"$lte", now}})), {field}};
}

void add_bucket_needs(const config::View& view, const preflight::SourceInfo& source,
                      std::vector<Need>& needs) {
  const plan::BucketPlan& plan = *source.plan.bucket();
  const Date now = source.catalog.deployment.now;
  bson::ArrayBuilder key;
  Need members{view.source};
  Need rows{view.target};
  for (const plan::Component& component : plan.components) {
    key.add("example");
    if (!component.source_path.empty() && !one_of(component.source_path, members.fields)) {
      members.fields.push_back(component.source_path);
    }
    if (!one_of(component.target_path, rows.fields)) rows.fields.push_back(component.target_path);
  }
  if (plan.period && !one_of(plan.period->field, members.fields)) {
    members.fields.push_back(plan.period->field);
  }
  const plan::Bucket example{.key = key.finish(), .start = now - std::chrono::hours(1), .end = now};
  const plan::Selection selection = plan::select(plan, {&example, 1});
  members.filter = selection.source_filter;
  rows.filter = selection.target_stages.first().first();
  needs.insert(needs.end(), {members, rows});
}

std::string command_for(const Need& need) {
  bson::DocumentBuilder index;
  for (const std::string& field : need.fields) index.add(field, 1);
  // An index on _id alone must have its collection's collation.
  if (need.collation.present() && need.fields == std::vector<std::string>{"_id"}) index.add("collated", 1);
  return fmt::format("db.getSiblingDB({}).getCollection({}).createIndex({}{})",
                     bson::to_text(Owned(need.collection.database)),
                     bson::to_text(Owned(need.collection.collection)), bson::to_text(index.finish()),
                     need.collation.present() ? ", " + bson::to_text(doc("collation", need.collation)) : "");
}

}  // namespace

std::vector<std::string> advise_indexes(mongo::Client& client, const config::View& view,
                                        const preflight::SourceInfo& source) {
  const Date now = source.catalog.deployment.now;
  std::vector<Need> needs;
  for (size_t input = 0; input < source.plan.watermarks.size(); ++input) {
    const auto& watermark = source.plan.watermarks[input];
    if (watermark) needs.push_back(range_of(source.catalog.inputs[input].name, watermark->field, now));
    if (watermark && watermark->tombstones) {
      needs.push_back(range_of(watermark->tombstones->collection, watermark->tombstones->watermark, now));
    }
  }
  const plan::DeltaPlan* delta = source.plan.delta();
  for (const plan::Lookup& lookup : delta != nullptr
                                        ? plan::find_lookups(delta->dataflow.server_joins, source.catalog)
                                        : std::vector<plan::Lookup>()) {
    Need& need = needs.emplace_back(Need{source.catalog.inputs[lookup.input].name, doc(), lookup.fields,
                                         source.plan.options["collation"]});
    for (const std::string& field : lookup.fields) need.filter = bson::with(need.filter, field, "example");
  }

  if (source.plan.bucket() != nullptr) add_bucket_needs(view, source, needs);

  std::vector<std::string> commands;
  for (const Need& need : needs) {
    if (need.fields.empty()) continue;
    const Owned query =
        doc({{"find", need.collection.collection}, {"filter", need.filter}, {"collation", need.collation}});
    if (!scans_everything(
            client.run(need.collection.database, doc({{"explain", query}, {"verbosity", "queryPlanner"}})))) {
      continue;
    }
    std::string command = command_for(need);
    if (!one_of(command, commands)) commands.push_back(std::move(command));
  }
  return commands;
}

}  // namespace viewtide::admin

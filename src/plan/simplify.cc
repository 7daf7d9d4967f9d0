#include "plan/simplify.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "bson/builder.h"
#include "plan/deferral.h"
#include "plan/hoisting.h"

namespace viewtide::plan {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Value;
using Stages = std::vector<Stage>;

Owned counting(Value key, std::string_view field) { return doc({{"_id", key}, {field, doc("$sum", 1)}}); }

Stages from_bucket(Value body) {
  const std::vector<Value> bounds = bson::elements_of(body["boundaries"]);
  bson::ArrayBuilder branches;
  for (size_t i = 0; i + 1 < bounds.size(); ++i) {
    const Owned within = doc("$and", array({doc("$gte", array({body["groupBy"], bounds[i]})),
                                            doc("$lt", array({body["groupBy"], bounds[i + 1]}))}));
    branches.add(doc({{"case", within}, {"then", bounds[i]}}));
  }
  const Owned key = doc("$switch", doc({{"branches", branches.finish()}, {"default", body["default"]}}));
  return {{"$group",
           body["output"].present() ? bson::joined(doc("_id", key), body["output"]) : counting(key, "count")},
          {"$sort", doc("_id", 1)}};
}

Stages from_fill(Value body) {
  bson::DocumentBuilder methods;
  bson::DocumentBuilder values;
  for (const auto& [field, how] : body["output"]) {
    const std::string path = fmt::format("${}", field);
    if (how["method"].present()) {
      methods.add(field, doc(how["method"].as_string() == "locf" ? "$locf" : "$linearFill", path));
    } else {
      values.add(field, doc("$ifNull", array({path, how["value"]})));
    }
  }
  Owned partition = body["partitionBy"];
  for (const auto& [index, field] : body["partitionByFields"]) {
    partition = bson::with(partition, index, fmt::format("${}", field.as_string()));
  }
  Stages stages;
  if (const Owned output = methods.finish(); !output.empty()) {
    stages.push_back({"$setWindowFields",
                      doc({{"partitionBy", partition}, {"sortBy", body["sortBy"]}, {"output", output}})});
  }
  if (const Owned constants = values.finish(); !constants.empty()) stages.push_back({"$set", constants});
  return stages;
}

Owned simplified(Value pipeline, const Catalog& catalog) {
  return pipeline_of(simplify(stages_of(pipeline), catalog));
}

// `localField` is matched before a join's own pipeline, and after a view's, so only some views can move
// there.
bool can_expand(const Stage& join, std::span<const Stage> view) {
  const Value foreign = join.body["foreignField"];
  return !foreign.present() || std::ranges::all_of(view, [&](const Stage& stage) {
    return (is_per_document(stage) || stage.name == "$sort") &&
           keeps_field(stage, top_level(foreign.as_string()));
  });
}

Stage with_view_expanded(const Stage& stage, const Catalog& catalog) {
  Owned body = stage.body.is(bson::Type::string) ? doc("coll", stage.body) : stage.body;
  if (!joined_name(stage).empty()) {
    const Catalog::Resolved view = catalog.resolve_joined(stage);
    if (can_expand(stage, view.stages)) {
      body = bson::with(body, stage.name == "$lookup" ? "from" : "coll",
                        catalog.inputs[view.input].name.collection);
      const Owned pipeline =
          bson::ArrayBuilder().add_all(pipeline_of(view.stages)).add_all(body["pipeline"]).finish();
      if (!pipeline.empty()) body = bson::with(body, "pipeline", pipeline);
    }
  }
  if (body["pipeline"].present()) body = bson::with(body, "pipeline", simplified(body["pipeline"], catalog));
  return {stage.name, body};
}

Stages plainer(const Stage& stage, const Catalog& catalog) {
  const Value body = stage.body;
  if (stage.name == "$count") {
    return {{"$group", counting(Owned(nullptr), body.as_string())},
            {"$project", doc({{"_id", 0}, {body.as_string(), 1}})}};
  }
  if (stage.name == "$sortByCount") return {{"$group", counting(body, "count")}, {"$sort", doc("count", -1)}};
  if (stage.name == "$bucket") return from_bucket(body);
  if (stage.name == "$fill") return from_fill(body);
  if (one_of(stage.name, {"$lookup", "$unionWith"})) return {with_view_expanded(stage, catalog)};
  if (stage.name != "$facet") return {stage};
  return {{"$facet", map_children(body, [&](std::string_view /*name*/, Value facet) {
             return simplified(facet, catalog);
           })}};
}

}  // namespace

Stages simplify(std::span<const Stage> stages, const Catalog& catalog) {
  Stages simple;
  for (const Stage& stage : stages) {
    for (Stage& part : plainer(stage, catalog)) {
      part.shown_as = stage.label();
      std::ranges::move(with_arguments_deferred(part), std::back_inserter(simple));
    }
  }
  return simple.size() > kMostStages ? simple : hoisted(simple);
}

}  // namespace viewtide::plan

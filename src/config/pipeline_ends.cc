#include "config/pipeline_ends.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "bson/builder.h"

namespace viewtide::config {
namespace {

// Stages name a collection as "name" or as { db, coll }.
mongo::Namespace named_by(bson::Value name, const std::string& database) {
  const bson::Value other = name["db"];
  return {.database = other.present() ? std::string(other.as_string()) : database,
          .collection = std::string((name.is(bson::Type::document) ? name["coll"] : name).as_string())};
}

void collect_joined(bson::Value pipeline, const std::string& database, std::vector<mongo::Namespace>& found) {
  for (const auto& [index, stage] : pipeline) {
    const std::string_view name = stage.first_name();
    const bson::Value body = stage.first();
    if (name == "$facet") {
      for (const bson::Field& facet : body) collect_joined(facet.value, database, found);
    }
    if (!one_of(name, {"$lookup", "$graphLookup", "$unionWith"})) continue;
    const mongo::Namespace joined = named_by(name == "$unionWith" ? body : body["from"], database);
    if (mongo::can_name_a_collection(joined.collection) && !one_of(joined, found)) found.push_back(joined);
    collect_joined(body["pipeline"], database, found);
  }
}

}  // namespace

std::vector<mongo::Namespace> joined_collections(bson::Value pipeline, const std::string& database) {
  std::vector<mongo::Namespace> found;
  collect_joined(pipeline, database, found);
  return found;
}

Closing split_closing_stage(bson::Value pipeline, const std::string& database) {
  std::vector<bson::Value> stages = bson::elements_of(pipeline);
  Closing closing;
  if (!stages.empty() && one_of(stages.back().first_name(), {"$merge", "$out"})) {
    const bson::Value body = stages.back().first();
    if (body["timeseries"].present()) {
      throw UsageError("a target cannot be a time-series collection; remove `timeseries`");
    }

    closing.target = named_by(body["into"].present() ? body["into"] : body, database);
    if (body["on"].is(bson::Type::string)) closing.key.emplace_back(body["on"].as_string());
    for (const bson::Field& field : body["on"]) closing.key.emplace_back(field.value.as_string());
    closing.stage = stages.back();
    stages.pop_back();
  }
  for (const bson::Value stage : stages) {
    if (one_of(stage.first_name(), {"$merge", "$out"})) {
      throw UsageError(fmt::format("{} can only be the last stage", stage.first_name()));
    }
    if (stage.first_name() == "$changeStream") {
      throw UsageError(
          "remove $changeStream: Viewtide follows changes itself, given the pipeline over the collection");
    }
  }
  closing.pipeline = bson::array_of(stages);
  return closing;
}

}  // namespace viewtide::config

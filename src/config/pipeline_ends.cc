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

void check_merge_replaces(bson::Value merge) {
  const bson::Value matched = merge["whenMatched"];
  if (matched.is(bson::Type::array)) {
    throw UsageError(
        "the closing $merge has a pipeline as `whenMatched`, which adds to what the target holds and so "
        "counts twice when it is repeated. Compute the whole result in the pipeline, with no filter on "
        "recent documents, and remove `whenMatched`");
  }
  if (matched.present() && !one_of(matched.as_string(), {"replace", "merge"})) {
    throw UsageError(
        fmt::format("the closing $merge has whenMatched: '{}', so a row could never change. Use 'replace'",
                    matched.as_string()));
  }
  if (const bson::Value unmatched = merge["whenNotMatched"];
      unmatched.present() && unmatched.as_string() != "insert") {
    throw UsageError(
        fmt::format("the closing $merge has whenNotMatched: '{}', so the target would not hold the whole "
                    "result. Use 'insert', with a collection that only this view writes",
                    unmatched.as_string()));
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
    check_merge_replaces(body);
    closing.target = named_by(body["into"].present() ? body["into"] : body, database);
    if (body["on"].is(bson::Type::string)) closing.key.emplace_back(body["on"].as_string());
    for (const bson::Field& field : body["on"]) closing.key.emplace_back(field.value.as_string());
    closing.merges = stages.back().first_name() == "$merge";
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

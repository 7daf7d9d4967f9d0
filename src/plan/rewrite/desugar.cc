#include "plan/rewrite/desugar.h"

#include <fmt/core.h>

#include "bson/builder.h"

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

Stages spelled_out(const Stage& stage) {
  const Value body = stage.body;
  if (stage.name == "$count") {
    return {{"$group", counting(Owned(nullptr), body.as_string())},
            {"$project", doc({{"_id", 0}, {body.as_string(), 1}})}};
  }
  if (stage.name == "$sortByCount") return {{"$group", counting(body, "count")}, {"$sort", doc("count", -1)}};
  if (stage.name == "$bucket") return from_bucket(body);
  if (stage.name == "$fill") return from_fill(body);
  return {stage};
}

}  // namespace

Stages desugar(std::span<const Stage> stages) {
  Stages plain;
  for (const Stage& stage : stages) {
    for (Stage& part : spelled_out(stage)) plain.emplace_back(std::move(part)).shown_as = stage.label();
  }
  return plain;
}

}  // namespace viewtide::plan

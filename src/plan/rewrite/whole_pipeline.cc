#include "plan/rewrite/whole_pipeline.h"

#include <algorithm>

#include "base/text.h"
#include "bson/builder.h"
#include "plan/rewrite/trace.h"

namespace viewtide::plan {
namespace {

using bson::doc;

bson::Value accumulators_of(const Stage& stage) {
  if (stage.name == "$group") return stage.body;
  return one_of(stage.name, {"$bucket", "$bucketAuto", "$setWindowFields"}) ? stage.body["output"]
                                                                            : bson::Value();
}

bool depends_on_input_order(const Stage& stage) {
  for (const auto& [field, accumulator] : accumulators_of(stage)) {
    if (field != "_id" &&
        !one_of(accumulator.first_name(), {"$sum", "$count", "$avg", "$min", "$max", "$addToSet"})) {
      return true;
    }
  }
  return one_of(stage.name, {"$limit", "$skip", "$facet", "$setWindowFields", "$fill"});
}

// Whether documents leave the stage in an order that it does not promise.
bool scrambles_order(const Stage& stage) { return stage.name == "$group"; }

bool order_matters_to(std::span<const Stage> rest) {
  for (const Stage& stage : rest) {
    if (depends_on_input_order(stage)) return true;
    if (stage.name == "$sort" || scrambles_order(stage)) return false;
  }
  return false;
}

Stage sort_by_id() { return {"$sort", doc("_id", 1)}; }

Stage with_tie_break(Stage sort) {
  constexpr size_t kMostSortKeys = 32;
  if (!sort.body["_id"].present() && !sort.body.empty() && sort.body.count() < kMostSortKeys) {
    sort.body = bson::with(sort.body, "_id", 1);
  }
  return sort;
}

}  // namespace

std::vector<Stage> with_ties_broken(std::span<const Stage> stages) {
  std::vector<Stage> ordered;
  if (order_matters_to(stages) && !must_come_first(stages.front())) ordered.push_back(sort_by_id());
  for (size_t i = 0; i < stages.size(); ++i) {
    const Stage& stage = stages[i];
    const bool order_matters = order_matters_to(stages.subspan(i + 1));
    if (stage.name == "$sortByCount" && order_matters) {
      ordered.insert(ordered.end(), {stage, {"$sort", doc({{"count", -1}, {"_id", 1}})}});
      continue;
    }
    ordered.push_back(stage.name == "$sort" && order_matters ? with_tie_break(stage) : stage);
    if (bson::Owned sets = sorted_sets(stage); !sets.empty()) ordered.push_back({"$set", std::move(sets)});
    if (scrambles_order(stage) && order_matters) ordered.push_back(sort_by_id());
  }
  return ordered;
}

std::optional<bson::Owned> with_origins(std::span<const Stage> stages) {
  size_t tail = stages.size();
  while (tail > 0 && (is_row_wise(stages[tail - 1]) || passes_documents_through(stages[tail - 1]))) --tail;
  bson::ArrayBuilder pipeline;
  pipeline.add_all(pipeline_of(stages.first(tail)));
  const bool one_row = tail > 0 && one_of(stages[tail - 1].name, {"$count", "$facet"});
  if (one_row) {
    pipeline.add_all(pipeline_of(stages.subspan(tail)));
    return pipeline.add(doc("$replaceWith", doc({{"_id", nullptr}, {"row", "$$ROOT"}}))).finish();
  }
  if (std::ranges::all_of(stages.subspan(tail),
                          [](const Stage& stage) { return keeps_field(stage, "_id"); })) {
    return std::nullopt;
  }
  Trace trace(Trace::Start::in_id);
  for (const Stage& stage : stages.subspan(tail)) trace.add(stage);
  return pipeline.add_all(trace.finish_with_rows()).finish();
}

bson::Owned trial_pipeline(std::span<const Stage> stages) {
  if (!stages.empty() && must_come_first(stages.front())) return {};
  bson::ArrayBuilder pipeline;
  for (const Stage& stage : stages) {
    if (stage.name == "$sort") continue;
    const bool per_document = is_per_document(stage);
    if (per_document || one_of(stage.name, {"$group", "$bucket", "$sortByCount"})) {
      pipeline.add(stage.document());
    }
    if (!per_document) break;
  }
  return pipeline.add(measuring_stage()).finish();
}

bson::Owned measuring_stage() {
  return doc("$group", doc({{"_id", nullptr}, {"bytes", doc("$sum", doc("$bsonSize", "$$ROOT"))}}));
}

bson::Owned sorted_sets(const Stage& stage) {
  bson::DocumentBuilder sets;
  for (const std::string& field : set_fields({&stage, 1})) {
    sets.add(field, doc("$sortArray", doc({{"input", "$" + field}, {"sortBy", 1}})));
  }
  return sets.finish();
}

std::vector<std::string> set_fields(std::span<const Stage> stages) {
  std::vector<std::string> fields;
  for (const Stage& stage : stages) {
    for (const auto& [field, accumulator] : accumulators_of(stage)) {
      if (field != "_id" && (accumulator["$addToSet"].present() || accumulator["$setUnion"].present())) {
        fields.emplace_back(field);
      }
    }
  }
  return fields;
}

}  // namespace viewtide::plan

#include "plan/analysis/warnings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "plan/analysis/costs.h"
#include "plan/rewrite/exact_order.h"

namespace viewtide::plan {
namespace {

using Warnings = std::vector<std::string>;

void warn_about_inputs(const Catalog& catalog, Warnings& warnings) {
  for (const mongo::Collection& input : catalog.inputs) {
    if (!input.exists()) {
      warnings.push_back(fmt::format("{} does not exist yet", input.name.full_name()));
    }
    if (input.capped()) {
      warnings.push_back(
          fmt::format("{} is capped: what it pushes out leaves the view too", input.name.full_name()));
    }
  }
}

void warn_about_options(const config::View& view, Warnings& warnings) {
  for (const auto& [name, value] : view.options) {
    if (!one_of(name, {"let", "collation", "allowDiskUse", "cursor", "batchSize", "comment"})) {
      warnings.push_back(fmt::format("the aggregate option `{}` is ignored", name));
    }
  }
}

void warn_about_closing_sort(const config::View& view, std::span<const Stage> stages, Warnings& warnings) {
  const auto last = std::ranges::find_if(stages.rbegin(), stages.rend(),
                                         [](const Stage& stage) { return !is_per_document(stage); });
  if (last == stages.rend() || last->name != "$sort") return;
  const bool indexed =
      std::ranges::any_of(view.indexes, [&](const bson::Owned& index) { return index["key"] == last->body; });
  const bool by_id = last->body.count() == 1 && last->body["_id"].present();
  warnings.push_back(fmt::format(
      "a collection keeps no order, so the closing {} has no effect; sort when you read{}", last->label(),
      indexed || by_id ? ""
                       : fmt::format(R"(, and make that quick with indexes = ["{}"])",
                                     bson::to_text(bson::doc("key", last->body)))));
}

// Ranks, and windows over a range or a whole partition, treat tied rows alike.
bool tells_ties_apart(const Stage& window) {
  return find_operator(window.body["output"], {"$documentNumber", "$shift", "$first", "$last", "$firstN",
                                               "$lastN", "$push", "$expMovingAvg", "$locf", "method"}) ||
         any_field(window.body["output"], [](const bson::Field& field) {
           return field.name == "documents" && (field.value["0"].as_string() != "unbounded" ||
                                                field.value["1"].as_string() != "unbounded");
         });
}

void warn_about_ties(const Stage& stage, std::string_view what, bson::Value order, Warnings& warnings) {
  if (order["_id"].present()) return;
  const bool single = stage.name == "$setWindowFields" && !can_break_ties(stage);
  warnings.push_back(
      fmt::format("{} {}, and ties go by _id. {}", stage.label(),
                  order.empty() ? fmt::format("has no order for {}, so all documents tie", what)
                                : fmt::format("orders {} by {}, which can tie", what, bson::to_text(order)),
                  single ? "The server may break them otherwise, unless the field is unique"
                         : "To get the same from the server, end the sort with a unique field"));
}

bool is_window(const Stage& stage) {
  return stage.name == "$setWindowFields" || (stage.name == "$fill" && find_operator(stage.body, {"method"}));
}

bool lacks_partitions(const Stage& stage) {
  return (is_window(stage) || stage.name == "$densify") && stage.body["partitionBy"].is_nullish() &&
         stage.body["partitionByFields"].empty();
}

void warn_about_stages(std::span<const Stage> stages, Warnings& warnings) {
  bson::Value order;
  for (const Stage& stage : stages) {
    if (one_of(stage.name, {"$group", "$bucket", "$bucketAuto"})) {
      if (const auto found = find_operator(stage.body, {"$first", "$last", "$firstN", "$lastN"})) {
        warn_about_ties(stage, *found, order, warnings);
      }
      order = {};
    }
    if (stage.name == "$sort") order = stage.body;
    if (is_window(stage) && tells_ties_apart(stage)) {
      warn_about_ties(stage, "its window", stage.body["sortBy"], warnings);
    }
    if (lacks_partitions(stage)) {
      warnings.push_back(fmt::format("{} has no partition, so any change recomputes it over all of its input",
                                     stage.label()));
    }
    if (stage.name == "$facet") {
      warnings.push_back(
          fmt::format("{} holds its result in 100 MB of memory and gives one row of at most 16 MB; "
                      "allowDiskUse lifts neither limit. A view for each facet has no such limit",
                      stage.label()));
    }
    if (needs_search(stage)) {
      warnings.push_back(fmt::format(
          "{} needs a deployment with search, and runs as `full`; its index may lag behind the collection",
          stage.label()));
    }
  }
}

// Outside $expr, a query takes '$$NOW' and '$total' for text.
void warn_about_query(bson::Value query, const Stage& stage, Warnings& warnings) {
  for (const auto& [name, value] : query) {
    if (one_of(name, {"$expr", "$jsonSchema", "$regex", "$text", "$where", "$comment"})) continue;
    warn_about_query(value, stage, warnings);
    const std::string_view text = value.is(bson::Type::string) ? value.as_string() : "";
    if (text.size() < 2 || text[0] != '$' ||
        (std::isalpha(static_cast<unsigned char>(text[1])) == 0 && text[1] != '$' && text[1] != '_')) {
      continue;
    }
    warnings.push_back(
        fmt::format("{0} compares with the text {1}, since a query evaluates nothing. To compare with its "
                    "value, write the "
                    "condition like {{ $expr: {{ {2}: ['$FIELD', {1}] }} }}",
                    stage.label(), bson::to_brief_text(value), name.starts_with('$') ? name : "$eq"));
  }
}

void warn_about_queries(std::span<const Stage> stages, Warnings& warnings) {
  for (const Stage& stage : stages) {
    any_field(stage.document(), [&](const bson::Field& field) {
      if (one_of(field.name, {"$match", "restrictSearchWithMatch"})) {
        warn_about_query(field.value, stage, warnings);
      }
      return false;
    });
  }
}

void warn_about_cliffs(const Catalog& catalog, const Plan& plan, Warnings& warnings) {
  if (plan.delta() == nullptr) return;
  for (const Cost& cost : costs_of(plan.delta()->dataflow, catalog)) {
    if (cost.is_cliff) {
      warnings.push_back(fmt::format("in {}, one changed document costs {}", cost.stage, cost.text));
    }
  }
}

void warn_about_watermark(const config::View& view, const Catalog& catalog, const Plan& plan, size_t input,
                          Warnings& warnings) {
  const config::Watermark& watermark = *plan.watermarks[input];
  const bool business_date =
      watermark.field == view.time_field || watermark.field == catalog.inputs[input].time_field() ||
      (plan.bucket() != nullptr && plan.bucket()->period && watermark.field == plan.bucket()->period->field);
  if (watermark.field == "_id" || business_date) {
    warnings.push_back(
        fmt::format("the watermark `{}` does not move when a document is edited, so it shows inserts only, "
                    "and only those that arrive within the lookback",
                    watermark.field));
  }
  if (!watermark.sweep && !watermark.tombstones) {
    warnings.emplace_back(
        "with no sweep and no tombstones, a hard delete stays in the view until `verify --repair`");
  }
  if (plan.bucket() != nullptr) {
    warnings.emplace_back(
        "a document that moves to another bucket also counts in its old one until the next sweep");
  }
}

void warn_about_buckets(const BucketPlan& buckets, Warnings& warnings) {
  for (const Component& component : buckets.components) {
    if (!component.source_path.empty()) return;
  }
  if (!buckets.period) {
    warnings.emplace_back(
        "no index can find a bucket's members from its key, so every change reads the whole source");
  }
}

}  // namespace

Warnings warnings_about(const config::View& view, const Catalog& catalog, const Plan& plan) {
  Warnings warnings = plan.writes.warnings;
  warn_about_inputs(catalog, warnings);
  warn_about_options(view, warnings);
  const std::vector<Stage> stages = stages_of(view.pipeline);
  warn_about_closing_sort(view, stages, warnings);
  warn_about_stages(stages, warnings);
  warn_about_queries(stages, warnings);
  warn_about_cliffs(catalog, plan, warnings);
  if (view.max_documents_per_second && plan.delta() == nullptr) {
    warnings.push_back(
        fmt::format("`max_documents_per_second` does not slow `{}`, whose queries and reconciliations run on "
                    "the server as a whole",
                    name_of(plan.strategy())));
  }
  for (size_t input = 0; input < plan.watermarks.size(); ++input) {
    if (plan.watermarks[input]) warn_about_watermark(view, catalog, plan, input, warnings);
  }
  if (plan.bucket() != nullptr) warn_about_buckets(*plan.bucket(), warnings);
  return warnings;
}

}  // namespace viewtide::plan

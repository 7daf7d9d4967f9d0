#include "plan/plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "bson/builder.h"
#include "plan/stamps.h"
#include "plan/steps.h"
#include "plan/whole_pipeline.h"

namespace viewtide::plan {
namespace {

using bson::doc;
using Reason = std::optional<std::string>;

Reason depends_on_more_than_data(const config::View& view, std::span<const Stage> stages) {
  if (const auto found = find_volatile({"$set", view.options["let"]})) {
    return fmt::format("the `let` option uses {}, so the result can change when no document does", *found);
  }
  for (const Stage& stage : stages) {
    if (const auto found = find_volatile(stage)) {
      return *found == stage.name
                 ? fmt::format("{} can give another result when no document has changed", stage.label())
                 : fmt::format("{} uses {}, so the result can change when no document does", stage.label(),
                               *found);
    }
  }
  return std::nullopt;
}

Reason has_no_change_stream(const config::View& view, const Catalog& catalog) {
  if (!catalog.deployment.has_oplog())
    return "a standalone server has no change stream; a one-member replica set has";
  if (catalog.inputs.empty()) return "the pipeline reads no collection";
  for (const mongo::Collection& input : catalog.inputs) {
    if (input.kind == mongo::Kind::view || input.kind == mongo::Kind::time_series) {
      return fmt::format("{} is a {}, which has no change stream", input.name.full_name(),
                         input.kind == mongo::Kind::view ? "MongoDB view" : "time-series collection");
    }
    if (input.name.database != view.source.database || input.name.collection.starts_with("system.") ||
        one_of(input.name.database, {"admin", "config", "local"})) {
      return fmt::format("no change stream covers {}", input.name.full_name());
    }
  }
  return std::nullopt;
}

bson::Owned effective_collation(const config::View& view, const Catalog& catalog) {
  bson::Value collation = view.options["collation"];
  if (!collation.present() && !view.source.collection.empty()) collation = catalog.inputs.front().collation();
  if (collation.empty() || collation["locale"].as_string() == "simple") return {};
  return bson::with(collation, "version", {});
}

Reason compares_by_collation(const Plan& plan, const Catalog& catalog) {
  for (const mongo::Collection& input : catalog.inputs) {
    if (input.collation().present()) return fmt::format("{} has a collation", input.name.full_name());
  }
  return plan.collation.present() ? Reason("the pipeline has a collation") : std::nullopt;
}

Reason has_stage_beyond_delta(std::span<const Stage> stages) {
  for (const Stage& stage : stages) {
    if (Reason obstacle = delta_obstacle(stage)) return obstacle;
  }
  return std::nullopt;
}

bool can_read_snapshots(const Catalog& catalog) {
  constexpr int kWireVersionOf80 = 25;
  return catalog.deployment.wire_version >= kWireVersionOf80 ||
         std::ranges::none_of(catalog.inputs, &mongo::Collection::capped);
}

std::vector<std::string> warnings_about(const config::View& view, const Catalog& catalog,
                                        std::span<const Stage> stages) {
  std::vector<std::string> warnings;
  for (const mongo::Collection& input : catalog.inputs) {
    if (!input.exists())
      warnings.push_back(fmt::format("{} does not exist, so nothing joins from it", input.name.full_name()));
    if (input.capped()) {
      warnings.push_back(
          fmt::format("{} is capped: what it pushes out leaves the view too", input.name.full_name()));
    }
  }
  for (const auto& [name, value] : view.options) {
    if (!one_of(name, {"let", "collation", "allowDiskUse", "cursor", "batchSize", "comment"})) {
      warnings.push_back(fmt::format("the aggregate option `{}` is ignored", name));
    }
  }
  if (!stages.empty() && stages.back().name == "$sort") {
    warnings.push_back(
        fmt::format("a collection keeps no order, so the closing {} has no effect; remove it, and sort "
                    "when you read",
                    stages.back().label()));
  }
  return warnings;
}

std::string definition_of(const config::View& view, const Plan& plan) {
  const bson::Owned parts = bson::array({view.source.full_name(), view.target.full_name(), view.pipeline,
                                         plan.options, bson::array_of(view.key), name_of(plan.strategy)});
  return to_hex(digest(parts.bytes()));
}

}  // namespace

Plan make_plan(const config::View& view, const Catalog& catalog) {
  Plan plan;
  std::vector<Stage> stages = stages_of(view.pipeline);
  plan.stamps = take_stamps(stages);
  for (const std::string& stamp : plan.stamps) {
    if (!one_of(stamp, view.key)) continue;
    throw UsageError(
        fmt::format("{}: `{}` is $$NOW, so it cannot be part of the key", view.defined_at, stamp));
  }
  plan.warnings = warnings_about(view, catalog, stages);
  plan.collation = effective_collation(view, catalog);
  plan.options = doc({{"let", view.options["let"]}, {"collation", view.options["collation"]}});
  plan.whole_pipeline = with_origins(settle_order(stages));
  if (!view.source.collection.empty() && catalog.inputs.front().kind == mongo::Kind::collection &&
      !plan.collation.present()) {
    plan.probe_pipeline = probe_pipeline(stages);
  }
  plan.set_fields = set_fields(stages);
  plan.sums = find_operator(view.pipeline, {"$sum", "$avg", "$stdDevPop", "$stdDevSamp"}).has_value();

  const Reason unrepeatable = depends_on_more_than_data(view, stages);
  const Reason unwatched = has_no_change_stream(view, catalog);
  plan.watchable = !unrepeatable && !unwatched;
  plan.reads_snapshots = plan.watchable && can_read_snapshots(catalog);

  Reason obstacle;
  for (const Reason& reason :
       {unrepeatable, has_stage_beyond_delta(stages), compares_by_collation(plan, catalog), unwatched}) {
    if (!obstacle) obstacle = reason;
  }
  if (obstacle && view.strategy == Strategy::delta) {
    throw UsageError(fmt::format(R"({}: strategy = "delta" cannot keep this view: {}. Use "auto" or "full")",
                                 view.defined_at, *obstacle));
  }
  if (view.strategy == Strategy::full) obstacle = R"(the configuration says strategy = "full")";
  plan.strategy = obstacle ? Strategy::full : Strategy::delta;
  plan.reason = obstacle.value_or("every stage can be maintained from the changed documents alone");
  if (plan.strategy == Strategy::delta) plan.steps = cut_into_steps(stages);
  plan.definition = definition_of(view, plan);
  return plan;
}

}  // namespace viewtide::plan

#include "plan/plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "plan/cutter.h"
#include "plan/deferral.h"
#include "plan/exact_order.h"
#include "plan/obstacles.h"
#include "plan/simplify.h"
#include "plan/stamps.h"
#include "plan/steps.h"
#include "plan/steps_digest.h"
#include "plan/warnings.h"
#include "plan/whole_pipeline.h"

namespace viewtide::plan {
namespace {

using bson::doc;
using Reason = std::optional<std::string>;

Reason depends_on_more_than_data(const config::View& view, const Catalog& catalog,
                                 std::vector<Stage> stages) {
  for (const mongo::Collection& joined : catalog.views) {
    std::ranges::move(catalog.resolve(joined.name).stages, std::back_inserter(stages));
  }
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

bool depends_on_indexes(const config::View& view, const Catalog& catalog) {
  const auto uses_one = [](bson::Value pipeline) {
    return find_operator(pipeline, {"$text", "$geoNear", "$meta"}).has_value();
  };
  return uses_one(view.pipeline) || std::ranges::any_of(catalog.views, [&](const mongo::Collection& read) {
           return uses_one(read.options["pipeline"]);
         });
}

Reason has_no_change_stream(const Catalog& catalog, const mongo::Collection& input) {
  if (!catalog.deployment.has_oplog()) {
    return "a standalone server has no change stream (a one-member replica set has)";
  }
  if (input.kind == mongo::Kind::time_series) {
    return fmt::format("{} is a time-series collection, which has no change stream", input.name.full_name());
  }
  if (input.name.collection.starts_with("system.") ||
      one_of(input.name.database, {"admin", "config", "local"})) {
    return fmt::format("no change stream covers {}", input.name.full_name());
  }
  return std::nullopt;
}

const mongo::Collection& named_source(const config::View& view, const Catalog& catalog) {
  const auto found = std::ranges::find(catalog.views, view.source, &mongo::Collection::name);
  return found == catalog.views.end() ? catalog.inputs.front() : *found;
}

bson::Owned effective_collation(const config::View& view, const Catalog& catalog) {
  bson::Value collation = view.options["collation"];
  if (!collation.present() && !view.source.collection.empty()) {
    collation = named_source(view, catalog).collation();
  }
  if (collation.empty() || collation["locale"].as_string() == "simple") return {};
  return bson::with(collation, "version", {});
}

Reason compares_by_collation(const Plan& plan, const Catalog& catalog) {
  for (const auto* list : {&catalog.inputs, &catalog.views}) {
    for (const mongo::Collection& input : *list) {
      if (input.collation().present()) return fmt::format("{} has a collation", input.name.full_name());
    }
  }
  return plan.collation.present() ? Reason("the pipeline has a collation") : std::nullopt;
}

bool can_read_snapshots(const Catalog& catalog) {
  constexpr int kWireVersionOf80 = 25;
  return catalog.deployment.wire_version >= kWireVersionOf80 ||
         std::ranges::none_of(catalog.inputs, &mongo::Collection::capped);
}

// A watermark that is set for a MongoDB view is of the collection under it.
Watermarks watermarks_of(const config::View& view, const Catalog& catalog) {
  Watermarks watermarks(catalog.inputs.size());
  for (const auto& [name, watermark] : view.joined_watermarks) {
    watermarks[catalog.resolve(name).input] = watermark;
  }
  if (view.watermark && !view.source.collection.empty()) watermarks.front() = view.watermark;
  return watermarks;
}

// Empty where no watermark could follow that input.
std::string hint_at_watermark(const config::View& view, const Catalog& catalog, size_t input) {
  const bool series = catalog.inputs[input].kind == mongo::Kind::time_series;
  const auto named = std::ranges::find_if(
      view.reads, [&](const auto& name) { return catalog.resolve(name).input == input; });
  if (named == view.reads.end() || (series && catalog.inputs.size() > 1)) return "";
  return fmt::format(R"(. It can be followed by a `watermark` under [sources.{}]{})", named->collection,
                     series ? R"(, with strategy = "bucket")" : "");
}

// Why no watermark or stream can show this strategy what has changed, if none can.
Reason cannot_be_followed(const config::View& view, const Catalog& catalog, Strategy strategy) {
  if (catalog.inputs.empty()) return "the pipeline reads no collection";
  const auto watermarks = watermarks_of(view, catalog);
  for (size_t i = 0; i < catalog.inputs.size(); ++i) {
    const mongo::Collection& input = catalog.inputs[i];
    const bool series = input.kind == mongo::Kind::time_series;
    if (input.name.database != view.source.database) {
      return fmt::format("{} is in another database", input.name.full_name());
    }
    if (watermarks[i] && strategy == Strategy::full) return "it is followed by a watermark";
    if (watermarks[i] && series && strategy == Strategy::delta) {
      return fmt::format("{} is a time-series collection, which has no index on _id{}",
                         input.name.full_name(),
                         catalog.inputs.size() == 1 ? R"(; strategy = "bucket" can follow it)" : "");
    }
    if (watermarks[i]) continue;
    if (Reason reason = has_no_change_stream(catalog, input)) {
      return *reason + hint_at_watermark(view, catalog, i);
    }
  }
  if (strategy == Strategy::bucket && !catalog.views.empty()) {
    return fmt::format("{} is a MongoDB view; name its collection as the source",
                       catalog.views.front().name.full_name());
  }
  return std::nullopt;
}

// Plans the view under `delta`, or says why it cannot be.
Reason plan_steps(const config::View& view, const Catalog& catalog, std::span<const Stage> own_stages,
                  Plan& plan) {
  if (view.source.collection.empty()) {
    return "the pipeline starts from $documents, and so has no source to follow";
  }
  std::vector<Stage> stages = catalog.resolve(view.source).stages;
  stages.insert(stages.end(), own_stages.begin(), own_stages.end());
  stages = simplify(stages, catalog);
  if (Reason obstacle = find_obstacle(stages, catalog)) return obstacle;
  try {
    plan.dataflow = cut_into_steps(stages, catalog, watermarks_of(view, catalog));
  } catch (const UsageError& obstacle) {
    return obstacle.what();
  }
  plan.source = catalog.inputs.front().name;
  plan.whole_pipeline = in_exact_order(stages, catalog);
  plan.wraps_rows = false;
  plan.probe_pipeline = probe_pipeline(stages);
  plan.dataflow_digest = digest_of(plan.dataflow);
  plan.stages = std::move(stages);
  return std::nullopt;
}

Reason first_of(std::initializer_list<Reason> reasons) {
  const auto* found = std::ranges::find_if(reasons, &Reason::has_value);
  return found == reasons.end() ? std::nullopt : *found;
}

[[noreturn]] void refuse(const config::View& view, std::string_view reason) {
  throw UsageError(
      fmt::format(R"({}: strategy = "{}" cannot keep this view: {}. With "auto" it is kept either way)",
                  view.defined_at, name_of(view.strategy.value_or(Strategy::full)), reason));
}

void check_freezing(const config::View& view, const Catalog& catalog, const Buckets& buckets) {
  if (!buckets.period || buckets.period->field != view.time_field) {
    throw UsageError(
        fmt::format("{}: `freeze_after` needs buckets of time: group by $dateTrunc, $dateToString or $year, "
                    "$month and $dayOfMonth of `{}`",
                    view.defined_at, view.time_field.value_or("")));
  }
  // A bucket is recomputed until it freezes, so its oldest member must live that long.
  if (catalog.source_lifetime && *view.freeze_after + buckets.period->longest > *catalog.source_lifetime) {
    throw UsageError(
        fmt::format("{}: the source's TTL of {} would take members from a bucket before it freezes, {} after "
                    "the end of its {}. Shorten `freeze_after`, or lengthen the TTL",
                    view.defined_at, format_duration(*catalog.source_lifetime),
                    format_duration(*view.freeze_after), format_duration(buckets.period->longest)));
  }
}

void plan_buckets(const config::View& view, const Catalog& catalog, std::span<const Stage> stages,
                  Plan& plan) {
  try {
    plan.buckets = cut_into_buckets(settle_order(stages), view.key);
  } catch (const UsageError& obstacle) {
    refuse(view, obstacle.what());
  }
  // A document that fails only as its bucket's first member is not to blame by itself.
  std::vector<Stage> deferred;
  for (const Stage& stage : stages)
    std::ranges::move(with_arguments_deferred(stage), std::back_inserter(deferred));
  plan.probe_pipeline = probe_pipeline(deferred);
  if (view.freeze_after) check_freezing(view, catalog, *plan.buckets);
  const mongo::Collection& source = catalog.inputs.front();
  plan.dates_only = plan.buckets->period && plan.buckets->period->field == source.time_field();
  if (!view.watermark && !source.keeps_pre_images()) {
    plan.prerequisite =
        fmt::format("db.getSiblingDB({}).runCommand({})", bson::to_text(bson::Owned(view.source.database)),
                    bson::to_text(doc({{"collMod", view.source.collection},
                                       {"changeStreamPreAndPostImages", doc("enabled", true)}})));
  }
}

void choose_strategy(const config::View& view, const Catalog& catalog, const std::vector<Stage>& stages,
                     Plan& plan) {
  const Strategy wanted = view.strategy.value_or(Strategy::delta);
  const Reason& unrepeatable = plan.unrepeatable = depends_on_more_than_data(view, catalog, stages);
  Reason obstacle = wanted == Strategy::full ? R"(the configuration says strategy = "full")"
                                             : first_of({unrepeatable, compares_by_collation(plan, catalog),
                                                         cannot_be_followed(view, catalog, wanted)});
  if (!obstacle && wanted == Strategy::delta) obstacle = plan_steps(view, catalog, stages, plan);
  plan.watermarks.resize(catalog.inputs.size());
  if (obstacle) {
    if (view.strategy && wanted != Strategy::full) refuse(view, *obstacle);
    plan.reason = *obstacle;
    if (!unrepeatable && !cannot_be_followed(view, catalog, Strategy::full)) {
      plan.detection = Detection::stream;
    }
    return;
  }
  plan.strategy = wanted;
  plan.watermarks = watermarks_of(view, catalog);
  plan.detection = plan.watermarks.front() ? Detection::watermark : Detection::stream;
  plan.reason = "every stage can be maintained from the changed documents alone";
  if (wanted == Strategy::bucket) {
    plan.reason = R"(the configuration says strategy = "bucket", and each row depends on one bucket alone)";
    plan_buckets(view, catalog, stages, plan);
  }
}

// A mark means nothing under another field, so the fields that are followed belong to the definition.
std::string definition_of(const config::View& view, const Plan& plan, Strategy strategy,
                          const Watermarks& watermarks) {
  bson::ArrayBuilder parts;
  parts.add_all(bson::array({view.source.full_name(), view.target.full_name(), view.pipeline, plan.options,
                             bson::array_of(view.key), name_of(strategy)}));
  for (size_t i = 0; i < watermarks.size(); ++i) {
    if (!watermarks[i]) continue;
    if (i > 0) parts.add(static_cast<int32_t>(i));
    parts.add(watermarks[i]->field);
    if (const auto& tombstones = watermarks[i]->tombstones) {
      parts.add(bson::array({tombstones->collection.full_name(), tombstones->id, tombstones->watermark}));
    }
  }
  return to_hex(digest(parts.finish().bytes()));
}

}  // namespace

std::optional<Duration> Plan::sweep_interval() const {
  std::optional<Duration> shortest;
  for (const auto& watermark : watermarks) {
    if (watermark && watermark->sweep) {
      shortest = std::min(shortest.value_or(Duration::max()), *watermark->sweep);
    }
  }
  return shortest;
}

Plan make_plan(const config::View& view, const Catalog& catalog) {
  Plan plan{.source = view.source};
  std::vector<Stage> stages = stages_of(view.pipeline);
  plan.stamps = take_stamps(stages);
  for (const std::string& stamp : plan.stamps) {
    if (!one_of(stamp, view.key)) continue;
    throw UsageError(
        fmt::format("{}: `{}` is $$NOW, so it cannot be part of the key", view.defined_at, stamp));
  }

  plan.collation = effective_collation(view, catalog);
  plan.options = doc({{"let", view.options["let"]}, {"collation", view.options["collation"]}});
  const std::vector<Stage> settled = settle_order(stages);
  const auto wrapping = with_origins(settled);
  plan.whole_pipeline = wrapping.value_or(pipeline_of(settled));
  plan.wraps_rows = wrapping.has_value();
  plan.probe_pipeline = probe_pipeline(stages);
  plan.set_fields = set_fields(stages);
  plan.sums = find_operator(view.pipeline, {"$sum", "$avg", "$stdDevPop", "$stdDevSamp"}).has_value();

  plan.deviates = find_operator(view.pipeline, {"$stdDevPop", "$stdDevSamp"}).has_value();
  plan.depends_on_indexes = depends_on_indexes(view, catalog);
  choose_strategy(view, catalog, stages, plan);

  // $merge cannot read a snapshot, and `bucket` does not need one.
  plan.reads_snapshots =
      plan.detection != Detection::none && plan.strategy != Strategy::bucket && can_read_snapshots(catalog);
  plan.warnings = warnings_about(view, catalog, plan);
  plan.definition = definition_of(view, plan, plan.strategy, plan.watermarks);
  plan.definition_in_full = definition_of(view, plan, Strategy::full, {});
  plan.as_written =
      definition_of(view, plan, view.strategy.value_or(Strategy::delta), watermarks_of(view, catalog));
  return plan;
}

}  // namespace viewtide::plan

#include "plan/planner.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "plan/analysis/inputs.h"
#include "plan/analysis/row_shape.h"
#include "plan/analysis/warnings.h"
#include "plan/clock/instant.h"
#include "plan/delta/obstacles.h"
#include "plan/delta/step_builder.h"
#include "plan/rewrite/deferral.h"
#include "plan/rewrite/exact_order.h"
#include "plan/rewrite/simplify.h"
#include "plan/rewrite/whole_pipeline.h"

namespace viewtide::plan {
namespace {

using bson::doc;

[[noreturn]] void refuse(const config::View& view, std::string_view reason) {
  throw UsageError(
      fmt::format(R"({}: strategy = "{}" cannot keep this view: {}. With "auto" it is kept either way)",
                  view.defined_at, name_of(view.strategy.value_or(Strategy::full)), reason));
}

// The analyses that rule out both `delta` and `bucket`, in the order in which `explain` prefers their
// reasons.
Reason rules_out_incremental(const config::View& view, const Catalog& catalog,
                             const std::vector<Stage>& stages, Strategy wanted) {
  if (wanted == Strategy::full) return R"(the configuration says strategy = "full")";
  if (Reason reason = depends_on_chance(view, catalog, stages)) return reason;
  if (wanted == Strategy::bucket) {
    if (Reason reason = depends_on_clock(view, catalog, stages)) return reason;
    if (Reason reason = compares_by_collation(catalog)) return reason;
  }
  if (!catalog.collation_keys) {
    return "the pipeline has a collation, and the server cannot make keys for it: it lacks "
           "$_internalKeyStringValue";
  }
  return cannot_be_followed(view, catalog, wanted);
}

void follow_every_input(const config::View& view, const Catalog& catalog, Plan& plan) {
  plan.watermarks = watermarks_of(view, catalog);
  plan.detection = plan.watermarks.front() ? Detection::watermark : Detection::stream;
}

// Or says why `delta` cannot keep the view, and leaves the plan alone.
Reason plan_delta(const config::View& view, const Catalog& catalog, std::span<const Stage> own_stages,
                  Plan& plan) {
  if (view.source.collection.empty()) {
    return "the pipeline starts from $documents, and so has no source to follow";
  }
  DeltaPlan delta{.stages = catalog.resolve(view.source).stages};
  delta.stages.insert(delta.stages.end(), own_stages.begin(), own_stages.end());
  delta.stages = simplify(delta.stages, catalog);
  if (Reason obstacle = find_obstacle(delta.stages, catalog)) return obstacle;
  try {
    delta.stages = at_instant(std::move(delta.stages), view.options["let"], catalog);
    const Watermarks watermarks = watermarks_of(view, catalog);
    delta.dataflow = cut_into_steps(delta.stages, catalog, watermarks, JoinsRun::stored);
    if (std::ranges::any_of(delta.dataflow.steps, [](const Step& step) { return step.side.has_value(); })) {
      delta.fallback = cut_into_steps(delta.stages, catalog, watermarks, JoinsRun::on_server);
    }
  } catch (const UsageError& obstacle) {
    return obstacle.what();
  }

  delta.reads_clock =
      std::ranges::any_of(delta.stages, [](const Stage& stage) { return refers_to(stage, kInstant); });
  // Each step would otherwise go by the default of the collection that it reads, or of none.
  if (compares_by_collation(catalog)) {
    plan.options = bson::with(plan.options, "collation",
                              catalog.collation.present() ? catalog.collation : doc("locale", "simple"));
  }

  follow_every_input(view, catalog, plan);
  plan.whole = {.source = catalog.inputs.front().name,
                .stages = in_exact_order(delta.stages, catalog),
                .trial = trial_pipeline(delta.stages)};
  plan.reason = "every stage can be maintained from the changed documents alone";
  plan.kind = std::move(delta);
  return std::nullopt;
}

RowPeriod period_to_freeze_by(const config::View& view, const Catalog& catalog,
                              std::span<const Stage> stages) {
  const auto found = RowPeriod::of(with_ties_broken(stages), view.key);
  if (!found || found->period.field != view.time_field) {
    throw UsageError(
        fmt::format("{}: `freeze_after` needs buckets of time: group by $dateTrunc, $dateToString or $year, "
                    "$month and $dayOfMonth of `{}`, and keep that value in the rows",
                    view.defined_at, view.time_field.value_or("")));
  }
  // A row follows its documents until it freezes, so the oldest of them must live that long.
  const Duration delay = view.freeze_after.value();
  if (catalog.source_lifetime && delay + found->period.longest > *catalog.source_lifetime) {
    throw UsageError(
        fmt::format("{}: the source's TTL of {} would take members from a bucket before it freezes, {} after "
                    "the end of its {}. Shorten `freeze_after`, or lengthen the TTL",
                    view.defined_at, format_duration(*catalog.source_lifetime), format_duration(delay),
                    format_duration(found->period.longest)));
  }
  return *found;
}

void plan_bucket(const config::View& view, const Catalog& catalog, std::span<const Stage> stages,
                 Plan& plan) {
  BucketPlan bucket;
  try {
    bucket = cut_into_buckets(with_ties_broken(stages), view.key);
  } catch (const UsageError& obstacle) {
    refuse(view, obstacle.what());
  }
  // Only then does $merge write the rows, which is what that short cut is for.
  bucket.one_row_per_group = bucket.one_row_per_group && plan.writes.owns().is_whole_collection();
  const mongo::Collection& source = catalog.inputs.front();
  bucket.dates_only = bucket.period && bucket.period->field == source.time_field();
  if (!view.watermark && !source.keeps_pre_images()) {
    bucket.prerequisite =
        fmt::format("db.getSiblingDB({}).runCommand({})", bson::to_text(bson::Owned(view.source.database)),
                    bson::to_text(doc({{"collMod", view.source.collection},
                                       {"changeStreamPreAndPostImages", doc("enabled", true)}})));
  }

  follow_every_input(view, catalog, plan);
  // A document that fails only as its bucket's first member is not to blame by itself.
  plan.whole.trial = trial_pipeline(defer_arguments(stages));
  plan.reason = R"(the configuration says strategy = "bucket", and each row depends on one bucket alone)";
  plan.kind = std::move(bucket);
}

void plan_full(const config::View& view, const Catalog& catalog, const std::vector<Stage>& stages,
               std::string reason, Plan& plan) {
  const Reason chance = depends_on_chance(view, catalog, stages);
  const FullPlan full{chance ? chance : depends_on_clock(view, catalog, stages),
                      depends_on_indexes(view, catalog)};
  plan.watermarks.resize(catalog.inputs.size());
  if (!full.unrepeatable && !cannot_be_followed(view, catalog, Strategy::full)) {
    plan.detection = Detection::stream;
  }
  plan.reason = std::move(reason);
  plan.kind = full;
}

void choose_strategy(const config::View& view, const Catalog& catalog, const std::vector<Stage>& stages,
                     Plan& plan) {
  const Strategy wanted = view.strategy.value_or(Strategy::delta);
  Reason ruled_out = rules_out_incremental(view, catalog, stages, wanted);
  if (!ruled_out && wanted == Strategy::bucket) return plan_bucket(view, catalog, stages, plan);
  if (!ruled_out) ruled_out = plan_delta(view, catalog, stages, plan);
  if (!ruled_out) return;
  if (view.strategy && wanted != Strategy::full) refuse(view, *ruled_out);
  plan_full(view, catalog, stages, *ruled_out, plan);
}

WholePipeline whole_pipeline_of(const config::View& view, std::span<const Stage> stages) {
  const std::vector<Stage> ordered = with_ties_broken(stages);
  const auto wrapping = with_origins(ordered);
  return {view.source, wrapping.value_or(pipeline_of(ordered)), wrapping.has_value(), trial_pipeline(stages)};
}

bson::Owned options_of(const config::View& view) {
  return doc({{"let", view.options["let"]}, {"collation", view.options["collation"]}});
}

// Rows that keep the source's _id are told apart as its documents are, whatever the pipeline goes by.
bson::Owned target_collation(const config::View& view, const Catalog& catalog, const WritePlan& writes) {
  if (view.source.collection.empty() || writes.owns().has_fields() || !catalog.views.empty() ||
      !RowShape::of(writes.stages).passes_through("_id")) {
    return catalog.collation;
  }
  const bson::Value of_source = catalog.inputs.front().collation();
  return of_source.present() ? bson::with(of_source, "version", {}) : bson::Owned();
}

// A mark means nothing under another field, so the fields that are followed belong to the definition.
std::string definition_of(const config::View& view, const Plan& plan, Strategy strategy,
                          const Watermarks& watermarks) {
  bson::ArrayBuilder parts;
  parts.add_all(bson::array({view.source.full_name(), view.target.full_name(), view.pipeline,
                             options_of(view), bson::array_of(view.key), name_of(strategy)}));
  for (size_t i = 0; i < watermarks.size(); ++i) {
    if (!watermarks[i]) continue;
    if (i > 0) parts.add(static_cast<int32_t>(i));
    parts.add(watermarks[i]->field);
    if (const auto& tombstones = watermarks[i]->tombstones) {
      parts.add(bson::array({tombstones->collection.full_name(), tombstones->id, tombstones->watermark}));
    }
  }
  if (!plan.writes.definition.empty()) parts.add(plan.writes.definition);
  return to_hex(digest(parts.finish().bytes()));
}

}  // namespace

Plan make_plan(const config::View& view, const Catalog& catalog) {
  Plan plan{.writes = WritePlan::of(view)};
  const std::vector<Stage>& stages = plan.writes.stages;

  // What holds under every strategy.
  for (const std::string& field : plan.writes.now_fields) {
    if (!one_of(field, view.key)) continue;
    throw UsageError(
        fmt::format("{}: `{}` is $$NOW, so it cannot be part of the key", view.defined_at, field));
  }
  plan.options = options_of(view);
  plan.target_collation = target_collation(view, catalog, plan.writes);
  plan.whole = whole_pipeline_of(view, stages);
  plan.set_fields = set_fields(stages);
  plan.sums = find_operator(view.pipeline, {"$sum", "$avg", "$stdDevPop", "$stdDevSamp"}).has_value();
  plan.deviates = find_operator(view.pipeline, {"$stdDevPop", "$stdDevSamp"}).has_value();

  choose_strategy(view, catalog, stages, plan);
  if (view.freeze_after) plan.row_period = period_to_freeze_by(view, catalog, stages);

  // What follows from the strategy. $merge cannot read a snapshot, and `bucket` does not need one.
  plan.reads_snapshots =
      plan.detection != Detection::none && plan.bucket() == nullptr && can_read_snapshots(catalog);
  if (plan.detection != Detection::none) plan.dependencies = dependencies_of(view.source, stages, catalog);
  plan.warnings = warnings_about(view, catalog, plan);
  plan.definition = definition_of(view, plan, plan.strategy(), plan.watermarks);
  plan.definition_in_full = definition_of(view, plan, Strategy::full, {});
  plan.as_written =
      definition_of(view, plan, view.strategy.value_or(Strategy::delta), watermarks_of(view, catalog));
  return plan;
}

}  // namespace viewtide::plan

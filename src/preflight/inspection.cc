#include "preflight/inspection.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "bson/builder.h"
#include "config/pipeline_ends.h"
#include "mongo/collation_keys.h"
#include "mongo/cursor.h"
#include "mongo/filters.h"
#include "plan/analysis/inputs.h"
#include "plan/planner.h"
#include "plan/stage.h"

namespace viewtide::preflight {

using bson::doc;

namespace {

// Adds what a name stands for: a collection, or a MongoDB view and all that it reads.
void add_input(mongo::Client& client, const mongo::Namespace& name, plan::Catalog& catalog) {
  for (const auto* known : {&catalog.inputs, &catalog.views}) {
    if (std::ranges::count(*known, name, &mongo::Collection::name) > 0) return;
  }
  const mongo::Collection found = mongo::describe_collection(client, name);
  if (found.kind != mongo::Kind::view) return catalog.inputs.push_back(found);
  add_input(client, found.view_on(), catalog);
  for (const auto& joined : config::joined_collections(found.options["pipeline"], name.database)) {
    add_input(client, joined, catalog);
  }
  catalog.views.push_back(found);
}

// Those that the pipeline names come first, and a MongoDB view has no UUID.
std::string identity_of(const config::View& view, const plan::Catalog& catalog) {
  std::string identity = catalog.deployment.replica_set;
  for (const mongo::Namespace& name : view.reads) {
    const auto input = std::ranges::find(catalog.inputs, name, &mongo::Collection::name);
    identity += "/" + (input == catalog.inputs.end() ? "" : input->uuid);
  }
  std::string beneath;
  for (const mongo::Collection& input : catalog.inputs) beneath += input.uuid;
  for (const mongo::Collection& expanded : catalog.views) beneath += expanded.options.bytes();
  return catalog.views.empty() ? identity : identity + "+" + to_hex(digest(beneath));
}

void inspect_collation(mongo::Client& client, const config::View& view, SourceInfo& source) try {
  plan::Catalog& catalog = source.catalog;
  catalog.collation = plan::effective_collation(view, catalog);
  if (!catalog.collation.present()) return;
  catalog.collation_keys = mongo::sample_collation_keys(client, view.source.database, catalog.collation);
  if (!catalog.collation_keys) return;
  source.collation =
      mongo::collation_on(client.uri(), view.source.database, catalog.collation, *catalog.collation_keys);
} catch (const mongo::Error& error) {
  if (error.fault() != mongo::Fault::rejected) throw;
  throw UsageError(
      fmt::format("{}: the server rejects the pipeline's collation: {}", view.defined_at, error.what()));
}

std::string digest_of_indexes(mongo::Client& client, const plan::Catalog& catalog) {
  std::string all;
  for (const mongo::Collection& input : catalog.inputs) {
    for (const bson::Owned& index : mongo::list_indexes(client, input)) all += index.bytes();
  }
  return to_hex(digest(all));
}

}  // namespace

SourceInfo inspect_source(mongo::Client& client, const config::View& view) {
  SourceInfo source = preview_source(client, view);
  if (view.source_view && !source.catalog.inputs.front().exists()) {
    throw Error(fmt::format(
        "the source is the target of the view `{0}`, which is not built; run `viewtide refresh {0}` first",
        *view.source_view));
  }
  source.upstream = control::freshness_of_upstream(client, source.catalog.inputs, view.record_name,
                                                   source.plan.writes.footprint);
  if (const plan::FullPlan* full = source.plan.full(); full != nullptr && full->depends_on_indexes) {
    source.indexes = digest_of_indexes(client, source.catalog);
  }
  return source;
}

SourceInfo preview_source(mongo::Client& client, const config::View& view) {
  SourceInfo source{.catalog = {.deployment = mongo::describe_deployment(client)}};
  for (const mongo::Namespace& name : view.reads) add_input(client, name, source.catalog);
  source.identity = identity_of(view, source.catalog);
  if (!view.source.collection.empty() && !view.source_view && !source.catalog.inputs.front().exists()) {
    const mongo::Namespace& name = source.catalog.inputs.front().name;
    const std::vector<std::string> names = mongo::collections_starting_with(client, {name.database, ""});
    const std::string_view close = nearest(name.collection, {names.begin(), names.end()});
    throw Error(fmt::format(
        "the source {} does not exist{}; check `source` and `database`. The target is unchanged",
        name.full_name(), close.empty() ? "" : fmt::format(" (the nearest name is `{}`)", close)));
  }
  if (view.freeze_after && !view.reads.empty()) {
    source.catalog.source_lifetime = mongo::time_to_live(client, source.catalog.inputs.front());
  }
  inspect_collation(client, view, source);
  source.plan = plan::make_plan(view, source.catalog);
  return source;
}

void check_not_replaced(mongo::Client& client, const SourceInfo& source) {
  std::vector<mongo::Collection> read = source.catalog.inputs;
  read.insert(read.end(), source.catalog.views.begin(), source.catalog.views.end());
  for (const mongo::Collection& input : read) {
    const mongo::Collection now = mongo::describe_collection(client, input.name);
    if (now.uuid != input.uuid || now.kind != input.kind ||
        (now.kind == mongo::Kind::view && now.options != input.options)) {
      throw ConcurrentChange(
          fmt::format("{} was dropped or replaced while it was being read", input.name.full_name()));
    }
  }
}

void validate_pipeline(mongo::Client& client, const config::View& view, const SourceInfo& source) {
  std::vector<plan::Stage> stages = plan::stages_of(view.pipeline);
  // The expressions of `whenMatched` are the user's too.
  if (const auto& planned = source.plan.writes.stages; planned.size() > stages.size()) {
    stages.push_back(planned.back());
  }
  if (view.owns_rows.present()) {
    stages.push_back({"$match", view.owns_rows, stages.size() + 1, "`owns_rows`"});
  }
  const auto objection_to = [&](std::span<const plan::Stage> some) -> std::optional<std::string> {
    bson::ArrayBuilder pipeline;
    if (!some.empty() && !plan::must_come_first(some.front())) {
      pipeline.add(doc("$match", mongo::equals_any("_id", {})));
    }
    const bson::Owned options = bson::with(source.plan.options, "cursor", doc("batchSize", 0));
    try {
      const mongo::Cursor unread(
          client, view.source.database,
          mongo::aggregate_command(view.source, pipeline.add_all(plan::pipeline_of(some)).finish(), options));
      return std::nullopt;
    } catch (const mongo::Error& error) {
      if (error.fault() != mongo::Fault::rejected) throw;
      return error.what();
    }
  };
  // A real objection recurs.
  const auto objection = objection_to(stages) ? objection_to(stages) : std::nullopt;
  if (!objection) return;
  // The server does not say which stage it means: it is the last of the shortest start that it rejects.
  const auto failing_id = std::ranges::partition_point(stages, [&](const plan::Stage& stage) {
    return !objection_to(std::span(stages).first(stage.position));
  });
  const bool one_stage = failing_id != stages.end() && (!view.options.present() || !objection_to({}));
  throw UsageError(fmt::format("{}: the server rejects the pipeline{}: {}", view.defined_at,
                               one_stage ? " at " + failing_id->label() : "", *objection));
}

void check_prerequisite(const plan::Plan& plan) {
  if (plan.bucket() == nullptr || plan.bucket()->prerequisite.empty()) return;
  throw Error(
      fmt::format("`bucket` needs pre-images to see which bucket a document has left. Run {}, or follow "
                  "the source by a watermark",
                  plan.bucket()->prerequisite));
}

std::vector<std::string> warnings_about(mongo::Client& client, const config::View& view,
                                        const SourceInfo& source) {
  std::vector<std::string> warnings = source.plan.warnings;
  for (const mongo::Collection& input : source.catalog.inputs) {
    if (const auto lifetime = mongo::time_to_live(client, input); lifetime && !view.freeze_after) {
      warnings.push_back(fmt::format("{} has a TTL of {}: what expires from it leaves the view too",
                                     input.name.full_name(), format_duration(*lifetime)));
    }
  }
  if (view.watermark && view.watermark->tombstones &&
      !mongo::describe_collection(client, view.watermark->tombstones->collection).exists()) {
    warnings.push_back(fmt::format("the tombstones' collection, {}, does not exist yet",
                                   view.watermark->tombstones->collection.full_name()));
  }
  return warnings;
}

TargetInfo inspect_target(mongo::Client& client, const config::View& view) {
  return {.deployment = mongo::describe_deployment(client),
          .record = control::read_record(client, control::RecordId::of(view)),
          .target = mongo::describe_collection(client, view.target)};
}

}  // namespace viewtide::preflight

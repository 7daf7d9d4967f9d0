#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/plan_text.h"
#include "plan/analysis/inputs.h"
#include "plan/planner.h"

namespace viewtide::cli {
namespace {

// With no server to ask, each name is taken for a plain collection on a replica set.
plan::Catalog assumed_catalog(const config::View& view) {
  plan::Catalog catalog{.deployment = {.topology = mongo::Topology::replica_set}};
  for (const mongo::Namespace& name : view.reads) catalog.inputs.push_back({name, mongo::Kind::collection});
  catalog.collation = plan::effective_collation(view, catalog);
  return catalog;
}

void check_stage_names(const config::View& view, const std::vector<plan::Stage>& stages) {
  for (const plan::Stage& stage : stages) {
    if (plan::kind_of_stage(stage.name).name.empty()) {
      throw UsageError(fmt::format("{}: {} is not a stage that Viewtide knows; the nearest is {}",
                                   view.defined_at, shortened(stage.label(), 200),
                                   nearest(stage.name, plan::stage_names())));
    }
    if (stage.name == "$lookup" || stage.name == "$unionWith") {
      check_stage_names(view, plan::inner_stages(stage));
    }
    if (stage.name != "$facet") continue;
    for (const auto& [name, branch] : stage.body) check_stage_names(view, plan::stages_of(branch));
  }
}

Exit check(const Invocation& invocation, const config::View& view) {
  check_stage_names(view, plan::stages_of(view.pipeline));
  const plan::Plan plan = plan::make_plan(view, assumed_catalog(view));
  std::string text = fmt::format("{}: valid; {}, since {}", view.name, name_of(plan.strategy()), plan.reason);
  for (const std::string& warning : plan.warnings) text += "\n  warning: " + warning;
  invocation.report(view.name,
                    bson::doc({{"strategy", name_of(plan.strategy())},
                               {"reason", plan.reason},
                               {"warnings", bson::array_of(plan.warnings)},
                               {"owns", bson::array_of(describe_ownership(view, plan.writes))},
                               {"depends_on", bson::array_of(view.upstream_views)}}),
                    text);
  return Exit::done;
}

}  // namespace

Exit run_check(Invocation& invocation) {
  return invocation.for_each_view([&](const config::View& view) { return check(invocation, view); });
}

}  // namespace viewtide::cli

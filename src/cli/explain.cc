#include <fmt/core.h>

#include <algorithm>

#include "admin/index_advice.h"
#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "cli/commands.h"
#include "cli/plan_text.h"
#include "preflight/rollup_advice.h"
#include "preflight/target_check.h"
#include "publish/indexes.h"

namespace viewtide::cli {
namespace {

Lines warnings_about_target(mongo::Client& client, const config::View& view,
                            const preflight::SourceInfo& source, const preflight::TargetInfo& target_info) {
  try {
    const plan::Ownership& owns = source.plan.writes.owns();
    if (!owns.inserts && !target_info.target.exists()) {
      return {fmt::format("{} does not exist yet, so every row is discarded", view.target.full_name())};
    }
    if (preflight::check_target(client, view, source, target_info) != preflight::Occupancy::foreign) {
      return {};
    }
    return {fmt::format("{} holds {} that this view did not write; `refresh` needs --adopt",
                        view.target.full_name(), preflight::describe_claim(owns))};
  } catch (const mongo::Error&) {
    throw;
  } catch (const Error& refusal) {
    return {refusal.what()};
  }
}

// Each refresh writes the view's record and its rows in one transaction, and they may be on different shards.
Lines warnings_about_arbiters(mongo::Client& client, const preflight::TargetInfo& target_info) {
  if (target_info.deployment.topology != mongo::Topology::sharded) return {};
  constexpr std::string_view kRule =
      "A shard with an arbiter cannot take part in a transaction over several shards, so a refresh fails if "
      "the "
      "target and its database's primary shard together span several shards and one has an arbiter";
  const auto shards = mongo::shards_with_arbiters(client);
  if (!shards) {
    if (!target_info.target.exists() || !mongo::is_sharded(client, target_info.target.name)) return {};
    return {fmt::format("the user may not see whether any shard has an arbiter. {}", kRule)};
  }
  if (shards->empty()) return {};
  return {fmt::format("{} {} an arbiter. {}", join(*shards), shards->size() == 1 ? "has" : "have", kRule)};
}

// A pipeline that searches may be meant for another deployment, and can still be explained. Any other has to
// be valid.
std::optional<std::string> objection_to_search(mongo::Client& client, const config::View& view,
                                               const preflight::SourceInfo& source) {
  try {
    preflight::validate_pipeline(client, view, source);
    return std::nullopt;
  } catch (const UsageError& objection) {
    if (std::ranges::none_of(plan::stages_of(view.pipeline), plan::needs_search)) throw;
    return objection.what();
  }
}

std::string section(std::string_view title, const Lines& lines) {
  return lines.empty() ? "" : fmt::format("\n  {:10}{}", title, join(lines, "\n            "));
}

Exit explain(Invocation& invocation, const config::View& view) {
  config::Connections& connections = invocation.connections();
  const preflight::SourceInfo source = preflight::preview_source(connections.source(), view);
  const auto objection = objection_to_search(connections.source(), view, source);
  const preflight::TargetInfo target_info = preflight::inspect_target(connections.target(), view);
  const plan::Plan& plan = source.plan;

  const Lines steps = describe_steps(view, source);
  const Lines owns = describe_ownership(view, plan.writes);
  const Lines graph = draw_dependencies(invocation.config(), view);
  Lines warnings = preflight::warnings_about(connections.source(), view, source);
  if (objection) warnings.push_back(*objection);
  if (plan.bucket() != nullptr && !plan.bucket()->prerequisite.empty()) {
    warnings.push_back("`bucket` needs pre-images, and cannot refresh until you run " +
                       plan.bucket()->prerequisite);
  }
  Lines indexes = admin::advise_indexes(connections.source(), view, source);
  for (const std::string& command : indexes) {
    warnings.push_back("each refresh scans a whole collection until you run " + command);
  }
  for (const Lines& more : {warnings_about_target(connections.target(), view, source, target_info),
                            warnings_about_arbiters(connections.target(), target_info)}) {
    warnings.insert(warnings.end(), more.begin(), more.end());
  }
  if (const auto advice = preflight::advise_on_rollup(connections, view, source); advice && advice->slides) {
    warnings.push_back(advice->text);
  }
  Lines reads;
  for (const mongo::Namespace& name : view.reads) reads.push_back(name.full_name());
  for (const mongo::Collection& input : source.catalog.inputs) {
    if (!one_of(input.name, view.reads)) reads.push_back(input.name.full_name());
  }
  const auto advised = static_cast<ptrdiff_t>(indexes.size());
  for (const bson::Owned& index :
       publish::missing_indexes(publish::wanted_indexes(view, plan.writes.owns()),
                                mongo::list_indexes(connections.target(), target_info.target))) {
    indexes.push_back(fmt::format("{} on {}, which `refresh` creates", bson::to_text(index["key"]),
                                  view.target.full_name()));
  }

  const Lines costs = describe_costs(source);
  invocation.report(
      view.name,
      bson::doc({{"strategy", name_of(plan.strategy())},
                 {"reason", plan.reason},
                 {"warnings", bson::array_of(warnings)},
                 {"steps", bson::array_of(steps)},
                 {"costs", bson::array_of(costs)},
                 {"reads", bson::array_of(reads)},
                 {"depends_on", bson::array_of(view.upstream_views)},
                 {"target", view.target.full_name()},
                 {"key", bson::array_of(view.key)},
                 {"owns", bson::array_of(owns)},
                 {"stamps", bson::array_of(plan.writes.now_fields)},
                 {"missing_indexes", bson::array_of(indexes)}}),
      view.name + section("strategy", {fmt::format("{}: {}", name_of(plan.strategy()), plan.reason)}) +
          section("reads", reads) + section("owns", owns) + section("graph", graph) +
          section("steps", steps) + section("costs", costs) + section("$$NOW in", plan.writes.now_fields) +
          section("indexes", {indexes.begin() + advised, indexes.end()}) + section("warnings", warnings));
  return Exit::done;
}

}  // namespace

Exit run_explain(Invocation& invocation) {
  return invocation.for_each_view([&](const config::View& view) { return explain(invocation, view); });
}

}  // namespace viewtide::cli

#include <fmt/core.h>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "cli/commands.h"
#include "publish/indexes.h"
#include "refresh/advice.h"

namespace viewtide::cli {
namespace {

using Lines = std::vector<std::string>;

Lines describe_detection(const config::View& view, const plan::Plan& plan) {
  if (plan.detection == plan::Detection::stream) {
    return {fmt::format("take the changed _ids of {} from a change stream", view.source.full_name())};
  }
  const config::Watermark& watermark = *view.watermark;
  Lines lines{fmt::format("take the documents of {} whose `{}` has passed the mark, less the lookback",
                          view.source.full_name(), watermark.field)};
  if (watermark.tombstones) {
    lines.push_back(
        fmt::format("take the deleted _ids from {}", watermark.tombstones->collection.full_name()));
  }
  if (watermark.sweep) {
    lines.push_back(
        fmt::format("sweep for hard deletes {}", *watermark.sweep == Duration::zero()
                                                     ? "at every refresh"
                                                     : "every " + format_duration(*watermark.sweep)));
  }
  return lines;
}

Lines describe_steps(const config::View& view, const plan::Plan& plan) {
  const std::string publish =
      fmt::format("write the rows that differ to {}, by {}", view.target.full_name(), join(view.key));
  if (plan.strategy == plan::Strategy::full) {
    return {plan.detection == plan::Detection::stream
                ? "stop here if a change stream shows no write to anything read"
                : "run at every refresh",
            "run the whole pipeline on the server", publish};
  }
  Lines lines = describe_detection(view, plan);
  if (plan.buckets) {
    lines.emplace_back("recompute their buckets on the server, each from its whole membership");
    lines.push_back(fmt::format("$merge the rows into {}, by {}, and delete those of emptied buckets",
                                view.target.full_name(), join(view.key)));
    if (view.freeze_after) {
      lines.push_back(
          fmt::format("leave a bucket alone from {} after its end", format_duration(*view.freeze_after)));
    }
    return lines;
  }
  for (const plan::Step& step : plan.steps) {
    const bool grouping = std::holds_alternative<plan::Group>(step.op);
    const Lines row_wise(step.stages.begin(), step.stages.end() - (grouping ? 1 : 0));
    if (!row_wise.empty()) {
      lines.push_back(fmt::format("run {} on the server, over the changed {}", join(row_wise),
                                  &step == plan.steps.data() ? "documents" : "rows"));
    }
    if (grouping) {
      lines.push_back(fmt::format("update the touched groups of {} in local state", step.stages.back()));
    }
  }
  lines.push_back(publish);
  return lines;
}

Lines warnings_about_target(mongo::Client& client, const config::View& view, const refresh::Source& source,
                            const refresh::Destination& destination) {
  try {
    if (refresh::check_target(client, view, source, destination) != refresh::Ownership::foreign) return {};
    return {fmt::format("{} holds rows that this view did not write; `refresh` needs --adopt",
                        view.target.full_name())};
  } catch (const mongo::Error&) {
    throw;
  } catch (const Error& refusal) {
    return {refusal.what()};
  }
}

std::string section(std::string_view title, const Lines& lines) {
  return lines.empty() ? "" : fmt::format("\n  {:10}{}", title, join(lines, "\n            "));
}

Exit explain(Invocation& invocation, const config::View& view) {
  refresh::Connections& connections = invocation.connections();
  const refresh::Source source = refresh::preview_source(connections.source(), view);
  refresh::validate_pipeline(connections.source(), view, source);
  const refresh::Destination destination = refresh::inspect_destination(connections.target(), view);
  const plan::Plan& plan = source.plan;

  const Lines steps = describe_steps(view, plan);
  Lines warnings = refresh::warnings_about(connections.source(), view, source);
  if (!plan.prerequisite.empty()) {
    warnings.push_back("`bucket` needs pre-images, and cannot refresh until you run " + plan.prerequisite);
  }
  Lines indexes = refresh::advise_indexes(connections.source(), view, source);
  for (const std::string& command : indexes) {
    warnings.push_back("each refresh scans a whole collection until you run " + command);
  }
  for (std::string& warning : warnings_about_target(connections.target(), view, source, destination)) {
    warnings.push_back(std::move(warning));
  }
  Lines reads;
  for (const mongo::Namespace& name : view.reads) reads.push_back(name.full_name());
  const auto advised = static_cast<ptrdiff_t>(indexes.size());
  for (const bson::Owned& index : publish::missing_indexes(
           publish::wanted_indexes(view), mongo::list_indexes(connections.target(), destination.target))) {
    indexes.push_back(fmt::format("{} on {}, which `refresh` creates", bson::to_text(index["key"]),
                                  view.target.full_name()));
  }

  invocation.report(
      view.name,
      bson::doc({{"strategy", name_of(plan.strategy)},
                 {"reason", plan.reason},
                 {"warnings", bson::array_of(warnings)},
                 {"steps", bson::array_of(steps)},
                 {"reads", bson::array_of(reads)},
                 {"target", view.target.full_name()},
                 {"key", bson::array_of(view.key)},
                 {"stamps", bson::array_of(plan.stamps)},
                 {"missing_indexes", bson::array_of(indexes)}}),
      view.name + section("strategy", {fmt::format("{}: {}", name_of(plan.strategy), plan.reason)}) +
          section("reads", reads) + section("steps", steps) + section("stamps", plan.stamps) +
          section("indexes", {indexes.begin() + advised, indexes.end()}) + section("warnings", warnings));
  return Exit::done;
}

}  // namespace

Exit run_explain(Invocation& invocation) {
  return invocation.for_each_view([&](const config::View& view) { return explain(invocation, view); });
}

}  // namespace viewtide::cli

#include "cli/plan_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"

namespace viewtide::cli {
namespace {

void describe_detection(const std::string& collection, const std::optional<config::Watermark>& watermark,
                        Lines& lines) {
  if (!watermark) {
    return lines.push_back(fmt::format("take the changed _ids of {} from a change stream", collection));
  }
  lines.push_back(fmt::format("take the documents of {} whose `{}` has passed the mark, less the lookback",
                              collection, watermark->field));
  if (watermark->tombstones) {
    lines.push_back(
        fmt::format("take the deleted _ids from {}", watermark->tombstones->collection.full_name()));
  }
  if (watermark->sweep) {
    lines.push_back(
        fmt::format("sweep for hard deletes {}", *watermark->sweep == Duration::zero()
                                                     ? "at every refresh"
                                                     : "every " + format_duration(*watermark->sweep)));
  }
}

std::string describe_operator(const plan::Operator& op, const plan::Catalog& catalog) {
  if (const auto* joined = std::get_if<plan::Join>(&op.kind)) {
    const std::string from = catalog.inputs[joined->input].name.full_name();
    return joined->dirties_every_row
               ? fmt::format("dirty every row of {} if what it reads of {} has changed", op.stage, from)
               : fmt::format("dirty the rows of {} that probed the old or new keys of what has changed in {}",
                             op.stage, from);
  }
  const auto* partitions = std::get_if<plan::Partitions>(&op.kind);
  if (partitions == nullptr) return fmt::format("update the touched groups of {} in local state", op.stage);
  if (partitions->limit) {
    return fmt::format("keep all rows in order in local state, and pass on those that enter or leave {}",
                       op.stage);
  }
  using Identity = plan::Partitions::Identity;
  const std::string_view part =
      partitions->identity == Identity::member ? "the touched partitions of " : "the touched groups of ";
  return fmt::format("recompute {}{} on the server, from stored rows, and pass on the rows that differ",
                     partitions->identity == Identity::value ? "" : part, op.stage);
}

void describe_dataflow(const preflight::SourceInfo& source, Lines& lines) {
  const auto& [steps, operators] = source.plan.delta()->dataflow;
  for (size_t i = 0; i < steps.size(); ++i) {
    const plan::Step& step = steps[i];
    if (!step.stages.empty()) {
      lines.push_back(fmt::format(
          "run {} on the server, over the changed {}", join(step.stages),
          step.input ? "documents of " + source.catalog.inputs[*step.input].name.full_name() : "rows"));
    }
    if (step.op + 1 < operators.size() && steps[i + 1].op != step.op) {
      lines.push_back(describe_operator(operators[step.op], source.catalog));
    }
  }
}

void draw_inputs(const config::Config& config, const config::View& view, const std::string& indent,
                 std::set<std::string>& drawn, Lines& lines) {
  for (const mongo::Namespace& input : view.reads) {
    const bool last = input == view.reads.back();
    const auto writer = std::ranges::find(config.views, input, &config::View::target);
    const bool is_view = writer != config.views.end() && one_of(writer->name, view.upstream_views);
    lines.push_back(fmt::format("{}{} {}", indent, last ? "└─" : "├─",
                                is_view ? writer->name + " (view)" : input.full_name()));
    if (is_view && drawn.insert(writer->name).second) {
      draw_inputs(config, *writer, indent + (last ? "   " : "│  "), drawn, lines);
    }
  }
}

}  // namespace

Lines describe_steps(const config::View& view, const preflight::SourceInfo& source) {
  const plan::Plan& plan = source.plan;
  const std::string publish =
      fmt::format("write the rows that differ to {}, by {}", view.target.full_name(), join(view.key));
  if (plan.strategy() == plan::Strategy::full) {
    return {plan.detection == plan::Detection::stream
                ? "stop here if a change stream shows no write to anything read"
                : "run at every refresh",
            "run the whole pipeline on the server", publish};
  }
  Lines lines;
  for (size_t input = 0; input < plan.watermarks.size(); ++input) {
    describe_detection(source.catalog.inputs[input].name.full_name(), plan.watermarks[input], lines);
  }
  if (plan.bucket() == nullptr) {
    describe_dataflow(source, lines);
    lines.push_back(publish);
    return lines;
  }
  lines.emplace_back("recompute their buckets on the server, each from its whole membership");
  lines.push_back(fmt::format("$merge the rows into {}, by {}, and delete those of emptied buckets",
                              view.target.full_name(), join(view.key)));
  if (view.freeze_after) {
    lines.push_back(
        fmt::format("leave a bucket alone from {} after its end", format_duration(*view.freeze_after)));
  }
  return lines;
}

Lines draw_dependencies(const config::Config& config, const config::View& view) {
  if (view.upstream_views.empty()) return {};
  Lines lines{view.name};
  std::set<std::string> drawn;
  draw_inputs(config, view, "", drawn, lines);
  return lines;
}

}  // namespace viewtide::cli

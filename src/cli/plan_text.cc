#include "cli/plan_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "bson/print.h"
#include "control/feed.h"
#include "plan/analysis/costs.h"
#include "plan/clock/instant.h"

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
  if (const auto* joined = std::get_if<plan::ServerJoin>(&op.kind)) {
    const std::string from = catalog.inputs[joined->input].name.full_name();
    return joined->dirties_every_row
               ? fmt::format("dirty every row of {} if what it reads of {} has changed", op.stage, from)
               : fmt::format("dirty the rows of {} that probed the old or new keys of what has changed in {}",
                             op.stage, from);
  }
  if (std::holds_alternative<plan::JoinInput>(op.kind)) {
    return fmt::format("keep the rows that come to {} in local state, by their key", op.stage);
  }
  if (const auto* stored = std::get_if<plan::Join>(&op.kind)) {
    return stored->key
               ? fmt::format(
                     "keep the joined documents of {} in local state, and pass on the matches that change",
                     op.stage)
               : fmt::format("give the rows of {} what its pipeline has made of their matches", op.stage);
  }
  if (std::holds_alternative<plan::Window>(op.kind)) {
    return fmt::format("recompute the rows of {} whose frames have changed on the server, from stored rows",
                       op.stage);
  }
  if (std::holds_alternative<plan::Facets>(op.kind)) {
    return fmt::format("put the results of {} together in one row", op.stage);
  }
  if (std::holds_alternative<plan::Skip>(op.kind)) {
    return fmt::format("keep all rows in order in local state, and pass on those that change after {}",
                       op.stage);
  }
  const auto* partitions = std::get_if<plan::Partitions>(&op.kind);
  if (partitions == nullptr) return fmt::format("update the touched groups of {} in local state", op.stage);
  if (partitions->limit) {
    return fmt::format("keep all rows in order in local state, and pass on those that enter or leave {}",
                       op.stage);
  }
  using Identity = plan::Partitions::Identity;
  const std::string_view part =
      partitions->identity == Identity::partition ? "the touched groups of " : "the touched partitions of ";
  return fmt::format("recompute {}{} on the server, from stored rows, and pass on the rows that differ",
                     partitions->identity == Identity::value ? "" : part, op.stage);
}

void describe_dataflow(const preflight::SourceInfo& source, Lines& lines) {
  const auto& [steps, operators, clocks, server_joins, digest] = source.plan.delta()->dataflow;
  for (const plan::Clock& clock : clocks) {
    lines.push_back(
        clock.slack ? "dirty what has a boundary between the last instant and this one"
                    : fmt::format("dirty what has a boundary between the last value and the new one of {}",
                                  plan::text_with_now(clock.expression)));
  }
  lines.erase(std::ranges::unique(lines).begin(), lines.end());
  for (size_t i = 0; i < steps.size(); ++i) {
    const plan::Step& step = steps[i];
    if (!step.stages.empty() && !step.is_run_by_another) {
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
    const auto writer = std::ranges::find_if(config.views, [&](const config::View& other) {
      return other.target == input && one_of(other.name, view.upstream_views);
    });
    const bool is_view = writer != config.views.end();
    lines.push_back(fmt::format("{}{} {}", indent, last ? "└─" : "├─",
                                is_view ? writer->name + " (view)" : input.full_name()));
    if (is_view && drawn.insert(writer->name).second) {
      draw_inputs(config, *writer, indent + (last ? "   " : "│  "), drawn, lines);
    }
  }
}

std::string describe_absence(const config::View& view, const plan::Ownership& owns) {
  using Action = config::WhenAbsent::Action;
  if (view.when_absent.action == Action::keep) return "is kept as it is";
  if (view.when_absent.action == Action::give_values) {
    return "gets " + bson::to_brief_text(view.when_absent.values);
  }
  if (!owns.has_fields()) return "is deleted";
  return owns.inserts ? "loses the view's fields, and is deleted if it has no others"
                      : "loses the view's fields";
}

}  // namespace

Lines describe_steps(const config::View& view, const preflight::SourceInfo& source) {
  const plan::Plan& plan = source.plan;
  std::string publish =
      fmt::format("write the rows that differ to {}, by {}", view.target.full_name(), join(view.key));
  if (view.feed) {
    publish += ", each with an entry in " + control::feed_collection(control::RecordId::of(view)).full_name();
  }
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
  lines.push_back(plan.writes.owns().is_whole_collection()
                      ? fmt::format("$merge the rows into {}, by {}, and delete those of emptied buckets",
                                    view.target.full_name(), join(view.key))
                      : publish);
  return lines;
}

Lines describe_ownership(const config::View& view, const plan::WritePlan& writes) {
  const plan::Ownership& owns = writes.owns();
  const std::string documents =
      fmt::format("the documents of {}{}", view.target.full_name(),
                  owns.filter.present() ? " that match " + bson::to_brief_text(owns.filter) : "");
  Lines lines;
  if (!owns.has_fields() || owns.replaces) {
    lines.push_back(documents + ", whole: a row replaces its document, and so erases any other field");
  } else {
    const bool is_listed = owns.kind == plan::Ownership::Kind::listed_fields;
    const std::string listed = owns.paths.empty() ? "no field but the key"
                                                  : plan::quoted_list({owns.paths.begin(), owns.paths.end()});
    lines.push_back(
        fmt::format("{} in {}", is_listed ? listed : "each field that the pipeline gives,", documents));
    lines.emplace_back("leaves every other field alone, and mends its own if something else changes them");
  }
  if (owns.filter.present()) lines.emplace_back("leaves every other document alone");
  lines.push_back(
      owns.inserts
          ? fmt::format("a row goes to the document with its {}, which is inserted if there is none",
                        join(view.key))
          : fmt::format("a row goes to the document with its {}; never inserts or deletes a document",
                        join(view.key)));
  lines.push_back("a document for which the pipeline gives no row " + describe_absence(view, owns));
  if (view.freeze_after) {
    lines.push_back(fmt::format("leaves a row alone from {} after the end of its period",
                                format_duration(*view.freeze_after)));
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

Lines describe_costs(const preflight::SourceInfo& source) {
  if (source.plan.bucket() != nullptr) return {"all stages: all documents of its old and its new bucket"};
  if (source.plan.delta() == nullptr) return {"all stages: the whole pipeline, once for each refresh"};
  Lines lines;
  for (const plan::Cost& cost : plan::costs_of(source.plan.delta()->dataflow, source.catalog)) {
    lines.push_back(fmt::format("{}: {}", cost.stage, cost.text));
  }
  return lines;
}

}  // namespace viewtide::cli

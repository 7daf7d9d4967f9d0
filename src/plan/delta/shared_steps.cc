#include "plan/delta/shared_steps.h"

#include <algorithm>

#include "bson/builder.h"

namespace viewtide::plan {
namespace {

// A step's pipeline ends with the $replaceWith that gives what its operator takes.
bson::Value shape_of(const Step& step) { return bson::elements_of(step.pipeline).back().first(); }

std::vector<bson::Value> stages_before_shape(const Step& step) {
  std::vector<bson::Value> stages = bson::elements_of(step.pipeline);
  stages.pop_back();
  return stages;
}

bool can_share(const Step& step, const Steps& plan) {
  return step.input && !step.side && !std::holds_alternative<JoinInput>(plan.operators[step.op].kind) &&
         step.feeds_facets && !step.feeds_server_join && !step.sort_position.present() &&
         !step.is_run_by_another;
}

bool take_same_documents(const Step& one, const Step& other) {
  return one.input == other.input && one.feeds_facets == other.feeds_facets && one.probes == other.probes &&
         shape_of(one)["_id"] == shape_of(other)["_id"] &&
         stages_before_shape(one) == stages_before_shape(other);
}

}  // namespace

void share_steps(Steps& plan) {
  std::vector<Step>& steps = plan.steps;
  // A second copy of a large document might not fit into the result.
  const auto takes_rows = [&](size_t step) { return shape_of(steps[step])["row"].present(); };
  for (size_t first = 0; first < steps.size(); ++first) {
    if (!can_share(steps[first], plan)) continue;
    std::vector<size_t> runs{first};
    for (size_t other = first + 1; other < steps.size(); ++other) {
      if (can_share(steps[other], plan) && take_same_documents(steps[first], steps[other]) &&
          !(takes_rows(other) && std::ranges::any_of(runs, takes_rows))) {
        runs.push_back(other);
      }
    }
    if (runs.size() == 1) continue;
    bson::DocumentBuilder shapes;
    shapes.add("_id", shape_of(steps[first])["_id"]);
    for (const size_t step : runs) {
      shapes.add(std::to_string(step), shape_of(steps[step]));
      steps[step].is_run_by_another = step != first;
    }
    steps[first].pipeline = bson::concatenated(bson::array_of(stages_before_shape(steps[first])),
                                               bson::array({bson::doc("$replaceWith", shapes.finish())}));
    steps[first].runs = std::move(runs);
  }
}

}  // namespace viewtide::plan

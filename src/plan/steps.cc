#include "plan/steps.h"

#include <fmt/core.h>

#include <map>
#include <utility>

#include "bson/builder.h"
#include "plan/trace.h"

namespace viewtide::plan {
namespace {

std::optional<Function> function_named(std::string_view name) {
  if (name == "$sum" || name == "$count") return Function::sum;
  if (name == "$avg") return Function::average;
  if (name == "$min") return Function::least;
  if (name == "$max") return Function::greatest;
  return std::nullopt;
}

// The server computes the key and each distinct argument once; we do the rest.
Group plan_group(const Stage& stage, bson::DocumentBuilder& evaluated) {
  Group group;
  const bson::Value key = stage.body["_id"];
  if (key.is(bson::Type::document) && key.count() == 1 && !key.first_name().starts_with('$')) {
    group.lone_key_field = key.first_name();
  }
  evaluated.add("key", key);
  std::map<std::string, std::string> arguments;
  for (const auto& [field, call] : stage.body) {
    if (field == "_id") continue;
    Accumulator accumulator{.field = std::string(field),
                            .function = function_named(call.first_name()).value_or(Function::sum)};
    if (call.first_name() == "$count") {
      accumulator.constant = 1;
    } else if (call.first().is_number()) {
      accumulator.constant = call.first();
    } else {
      const auto [entry, added] =
          arguments.emplace(bson::pack(call.first()), std::to_string(arguments.size()));
      if (added) evaluated.add(entry->second, call.first());
      accumulator.argument = entry->second;
    }
    group.accumulators.push_back(std::move(accumulator));
  }
  return group;
}

}  // namespace

std::optional<std::string> delta_obstacle(const Stage& stage) {
  if (const auto found = find_operator(stage.body, {"$text", "$meta"})) {
    return fmt::format("{} uses {}, which needs a query over the whole collection", stage.label(), *found);
  }
  if (is_row_wise(stage)) return std::nullopt;
  if (stage.name != "$group") return fmt::format("{} is not maintained incrementally", stage.label());
  for (const auto& [field, call] : stage.body) {
    if (field != "_id" && !function_named(call.first_name())) {
      return fmt::format("{} computes `{}` with {}, which is not maintained incrementally", stage.label(),
                         field, call.first_name());
    }
  }
  return std::nullopt;
}

std::vector<Step> cut_into_steps(std::span<const Stage> stages) {
  std::vector<Step> steps;
  Step step;
  Trace trace(Trace::Start::in_id);
  for (const Stage& stage : stages) {
    step.stages.push_back(stage.label());
    if (is_row_wise(stage)) {
      trace.add(stage);
      continue;
    }
    bson::DocumentBuilder evaluated;
    step.op = plan_group(stage, evaluated);
    step.pipeline = trace.finish_with(evaluated.finish());
    steps.push_back(std::exchange(step, {}));
    trace = Trace(Trace::Start::in_origin_field);
  }
  step.op = Output{};
  if (steps.empty() || !step.stages.empty()) step.pipeline = trace.finish_with_rows();
  steps.push_back(std::move(step));
  return steps;
}

}  // namespace viewtide::plan

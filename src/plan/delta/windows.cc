#include "plan/delta/windows.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "plan/rewrite/exact_order.h"
#include "plan/rewrite/hidden.h"

namespace viewtide::plan {
namespace {

using bson::doc;
using bson::Owned;
using bson::Value;

// Those whose result for a frame does not depend on the rows that have passed through it before.
bool goes_by_frame_alone(std::string_view name) {
  return one_of(name,
                {"$sum", "$avg", "$count", "$min", "$max", "$first", "$last", "$push", "$addToSet", "$firstN",
                 "$lastN", "$minN", "$maxN", "$top", "$topN", "$bottom", "$bottomN", "$derivative"});
}

// The larger distance of a frame's two ends from the current row. Nothing if one is open.
std::optional<double> reach_of(Value ends) {
  double reach = 0;
  for (const auto& [index, end] : ends) {
    if (!end.is_number() && end.as_string() != "current") return std::nullopt;
    if (end.is_number()) reach = std::max(reach, std::abs(end.as_double()));
  }
  return ends.count() == 2 ? std::optional(reach) : std::nullopt;
}

// At its longest. Without a unit, values are numbers.
double milliseconds_in(std::string_view unit) {
  constexpr double kDay = 86'400'000;
  static const std::map<std::string_view, double> kUnits{
      {"second", 1000},   {"minute", 60'000},   {"hour", 3'600'000},    {"day", kDay},
      {"week", 7 * kDay}, {"month", 31 * kDay}, {"quarter", 92 * kDay}, {"year", 366 * kDay}};
  return kUnits.contains(unit) ? kUnits.at(unit) : 1;
}

class WindowPlanner {
 public:
  // Gives the output as the pipeline has it, or a missing value if it has no frame that we can follow.
  Owned take(std::string_view field, Value output) {
    const Owned call = bson::with(output, "window", {});
    const Value frame = output["window"];
    if (call.first_name() == "$shift" && call.first()["by"].is_number()) {
      return reaches_rows(std::abs(call.first()["by"].as_double())) ? output : Value();
    }
    if (!goes_by_frame_alone(call.first_name())) return {};
    if (const auto rows = reach_of(frame["documents"])) return reaches_rows(*rows) ? output : Value();
    if (const auto width = reach_of(frame["range"])) {
      window_.width =
          std::max(window_.width.value_or(0), *width * milliseconds_in(frame["unit"].as_string()));
      return output;
    }
    const Value last = frame["documents"]["1"];
    const bool is_running = frame["documents"].first().as_string() == "unbounded" &&
                            (last.as_string() == "current" || (last.is_number() && !last.is_truthy()));
    if (!is_running || !one_of(call.first_name(), {"$sum", "$count", "$min", "$max"}) ||
        field != top_level(field) || call.first().is(bson::Type::array)) {
      return {};
    }
    return take_running(field, call, frame);
  }

  std::optional<Window> finish(const Stage& stage, Value outputs, const Catalog& catalog) {
    // Seeds have to come before a row with the same sorted value, and a range cannot break that tie.
    if (!window_.running.empty() && !can_break_ties(stage)) return std::nullopt;
    window_.sorted_path = stage.body["sortBy"].first_name();
    const Owned by_run = bson::with(stage.body, "partitionBy", fmt::format("${}.run", kRunField));
    const Owned given =
        doc({{"_id", hidden_value()},
             {"row", doc("$unsetField", doc({{"field", kRunField}, {"input", concealing(Owned("$$ROOT"))}}))},
             {"arguments", fmt::format("${}.arguments", kRunField)}});
    bson::ArrayBuilder pipeline;
    if (!window_.running.empty()) pipeline.add(doc("$set", arguments_.finish()));
    window_.pipeline =
        pipeline.add_all(over_numbered({stage.name, bson::with(by_run, "output", outputs)}, catalog))
            .add(doc("$replaceWith", given))
            .finish();
    return std::move(window_);
  }

 private:
  bool reaches_rows(double rows) {
    constexpr double kMostRows = 1'000'000;
    if (!(rows <= kMostRows)) return false;
    window_.rows = std::max(window_.rows, static_cast<int64_t>(rows));
    return true;
  }

  Owned take_running(std::string_view field, Value call, Value frame) {
    const bool counts = call.first_name() == "$count";
    const std::string name = fmt::format("of{}", window_.running.size());
    const std::string seeds = fmt::format("${}.seeds", kRunField);
    const std::string argument = fmt::format("{}.arguments.{}", kRunField, name);
    arguments_.add(
        argument,
        doc("$cond", bson::array({seeds, seeds + '.' + name, counts ? Owned(1) : Owned(call.first())})));
    window_.running.push_back({std::string(field), counts || call.first_name() == "$sum"});
    return doc({{counts ? "$sum" : call.first_name(), '$' + argument}, {"window", frame}});
  }

  Window window_;
  bson::DocumentBuilder arguments_;
};

}  // namespace

std::optional<Window> plan_window(const Stage& stage, const Catalog& catalog) {
  if (stage.name != "$setWindowFields" || stage.body["sortBy"].empty() || catalog.collation.present() ||
      sees_whole_document(stage) || refers_to(stage, kInstant)) {
    return std::nullopt;
  }
  WindowPlanner planner;
  const Owned outputs = map_children(stage.body["output"], [&](std::string_view field, Value output) {
    return planner.take(field, output);
  });
  return outputs.count() == stage.body["output"].count() ? planner.finish(stage, outputs, catalog)
                                                         : std::nullopt;
}

}  // namespace viewtide::plan

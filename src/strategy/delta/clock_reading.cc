#include "strategy/delta/clock_reading.h"

#include "bson/builder.h"
#include "detect/tracker.h"

namespace viewtide::strategy {

using bson::doc;

ClockReading::ClockReading(evaluate::Evaluator& evaluator, const plan::Steps& plan) {
  constexpr int kSteps = 8;  // past an idle view's next refresh
  bson::ArrayBuilder instants;
  for (int i = 0; i < kSteps; ++i) instants.add(doc("at", evaluator.point().instant() + i * kStep));
  bson::ArrayBuilder expressions;
  for (const plan::Clock& clock : plan.clocks) expressions.add(clock.expression);
  const bson::Owned values =
      doc("$let", doc({{"vars", doc(plan::kInstantName, "$at")}, {"in", expressions.finish()}}));
  readings_ =
      evaluator.over_rows(instants.finish(), bson::array({doc("$replaceWith", doc("values", values))})).all();
}

int64_t ClockReading::move(dataflow::Dataflow& dataflow) const {
  if (const auto documents = dataflow.move_clocks(readings_.front()["values"])) return *documents;
  throw detect::Discontinuity(detect::Discontinuity::Kind::backlog,
                              "a value that depends on $$NOW has become null, or has ceased to be");
}

ClockReading::Lull ClockReading::lull(const dataflow::Dataflow& dataflow) const {
  Lull lull{};
  for (const bson::Owned& reading : std::span(readings_).subspan(1)) {
    lull.ends_in_change = dataflow.would_clocks_dirty(reading["values"]);
    if (lull.ends_in_change) break;
    lull.length += kStep;
  }
  return lull;
}

}  // namespace viewtide::strategy

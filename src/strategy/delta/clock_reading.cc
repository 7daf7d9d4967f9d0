#include "strategy/delta/clock_reading.h"

#include "bson/builder.h"
#include "detect/tracker.h"

namespace viewtide::strategy {

using bson::doc;

ClockReading::ClockReading(evaluate::Evaluator& evaluator, const plan::Steps& plan, Duration ahead) {
  bson::ArrayBuilder instants;
  for (int i = 0; i * kStep <= ahead; ++i) instants.add(doc("at", evaluator.point().instant() + i * kStep));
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
  for (size_t step = 1; step < readings_.size(); ++step) {
    lull.ends_in_change =
        readings_[step] != readings_[step - 1] && dataflow.would_clocks_dirty(readings_[step]["values"]);
    if (lull.ends_in_change) break;
    lull.length += kStep;
  }
  return lull;
}

}  // namespace viewtide::strategy

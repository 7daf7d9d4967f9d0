#pragma once

#include "dataflow/dataflow.h"
#include "evaluate/evaluator.h"

namespace viewtide::strategy {

// The values of a plan's clocks at the point's instant, and for a while after it.
class ClockReading {
 public:
  // One request to the server.
  ClockReading(evaluate::Evaluator& evaluator, const plan::Steps& plan, Duration ahead);

  // Dirties what has crossed a boundary, and returns how many documents that is. Throws
  // detect::Discontinuity.
  int64_t move(dataflow::Dataflow& dataflow) const;

  // Once the dataflow has caught up: for how long the clock is known to change no row.
  struct Lull {
    Duration length;
    bool ends_in_change = false;
  };
  Lull lull(const dataflow::Dataflow& dataflow) const;

  // How exact a lull is.
  static constexpr Duration kStep{500};

 private:
  std::vector<bson::Owned> readings_;
};

}  // namespace viewtide::strategy

#pragma once

#include <string>
#include <vector>

#include "bson/builder.h"
#include "plan/delta/steps.h"
#include "plan/stage.h"

// How a value moves with the clock, and the boundaries at which that can change a result.
namespace viewtide::plan {

// Where one row's result may change: whenever the clock's value passes one of these, or leaves it.
struct Boundaries {
  Clock clock;
  bson::Owned values;         // an expression over the row, for an array
  std::vector<Stage> stages;  // that the row has to go through first
};

// The part of a value that the clock gives. The rest depends on the row alone, and is added to it.
struct ClockPart {
  bson::Owned expression;    // missing for none
  bool is_whole = false;     // there is no rest, and so the value may be of any type
  bool is_stepwise = false;  // it changes at most once a second
  double slack = 0;          // how far the sum may be from the value
  double unit = 1;           // in milliseconds, where that is known to be more than one
};

struct Drift {
  bson::Owned closed;            // the value, as an expression that needs no row; missing if it needs one
  std::vector<ClockPart> parts;  // each row has one of these. Empty if the value does not move
  bool is_opaque = false;        // it moves in a way that no boundaries describe

  // For messages.
  bson::Owned expression;
  std::string stage;

  bool moves() const { return is_opaque || !parts.empty(); }
  bool is_constant() const { return closed.present() && !moves(); }
  // Also true of a value that does not move.
  bool is_stepwise() const;
  Drift as_opaque() const { return {.is_opaque = true, .expression = expression, .stage = stage}; }
};

// These give what an operator makes of its operands, which are not opaque.

Drift either_of(const Drift& one, const Drift& other);
Drift sum_of(const Drift& left, const Drift& right);
// `operation` is $multiply or $divide, and `factor` a constant.
Drift scaled(const Drift& drift, std::string_view operation, bson::Value factor);
inline Drift negated(const Drift& drift) { return scaled(drift, "$multiply", bson::Owned(-1)); }
// The whole units from a fixed date to each part, which must be whole. `call` has $dateDiff's other options.
Drift in_units(const Drift& date, bson::Value call);

// An operand, and its expression over the row.
struct Quantity {
  Drift drift;
  bson::Owned expression;
};

// Where a comparison of the two may change.
std::vector<Boundaries> boundaries_between(const Quantity& left, const Quantity& right);
// Where the value passes a multiple of `step`, less `offset`: the last time that it did, and the next.
std::vector<Boundaries> boundaries_around(const Quantity& operand, double step, double offset);
// At every change of the expression.
Boundaries every_change_of(const bson::Owned& clock);

}  // namespace viewtide::plan

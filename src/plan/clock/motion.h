#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "bson/builder.h"
#include "plan/delta/steps.h"
#include "plan/stage.h"

// How a value moves with the clock, and the boundaries at which that can change a result.
namespace viewtide::plan {

// A value that is rounded, and what later expressions turn out to do with it.
struct Rounding {
  enum class Direction { down, up, toward_zero, to_nearest };

  Direction direction = Direction::down;
  double step = 1;
  std::set<double> compared_with;
  bool is_used_otherwise = false;  // so that every step matters
};

// Where one row's result may change: whenever the clock's value passes one of these, or leaves it.
struct Boundaries {
  Clock clock;
  bson::Owned values;         // an expression over the row, for an array
  std::vector<Stage> stages;  // that the row has to go through first
  std::shared_ptr<const Rounding> rounding;

  // `values`, once every use of the rounding is known.
  bson::Owned final_values() const;
};

// The part of a value that the clock gives. The rest depends on the row alone, and is added to it.
struct ClockPart {
  bson::Owned expression;    // missing for none
  bool is_whole = false;     // there is no rest, and so the value may be of any type
  bool is_stepwise = false;  // it changes at most once a second
  double slack = 0;          // how far the sum may be from the value
  double unit = 1;           // in milliseconds, where that is known to be more than one
};

struct Motion {
  bson::Owned closed;            // the value, as an expression that needs no row; missing if it needs one
  std::vector<ClockPart> parts;  // each row has one of these. Empty if the value does not move
  bool is_opaque = false;        // it moves in a way that no boundaries describe
  std::shared_ptr<Rounding>
      rounding;  // in place of parts; its boundaries have been noted where it was rounded

  // For messages.
  bson::Owned expression;
  std::string stage;
  bool is_blamed = false;  // that expression is the one that made it opaque

  bool moves() const { return is_opaque || rounding || !parts.empty(); }
  bool is_constant() const { return closed.present() && !moves(); }
  // Also true of a value that does not move.
  bool is_stepwise() const;
  Motion as_opaque() const {
    return {.is_opaque = true, .expression = expression, .stage = stage, .is_blamed = is_blamed};
  }
};

// These give what an operator makes of its operands, which are neither opaque nor rounded.

Motion either_of(const Motion& one, const Motion& other);
Motion sum_of(const Motion& left, const Motion& right);
// `operation` is $multiply or $divide, and `factor` a constant.
Motion scaled(const Motion& motion, std::string_view operation, bson::Value factor);
inline Motion negated(const Motion& motion) { return scaled(motion, "$multiply", bson::Owned(-1)); }
// The whole units from a fixed date to each part, which must be whole. `call` has $dateDiff's other options.
Motion in_units(const Motion& date, bson::Value call);

// An operand, and its expression over the row.
struct Quantity {
  Motion motion;
  bson::Owned expression;
};

// Where a comparison of the two may change.
std::vector<Boundaries> boundaries_between(const Quantity& left, const Quantity& right);
// Where the rounded value passes one that it is compared with; or else its last step and its next.
std::vector<Boundaries> boundaries_of_rounded(const Quantity& operand,
                                              const std::shared_ptr<Rounding>& rounding);
// At every change of the expression.
Boundaries every_change_of(const bson::Owned& clock);

}  // namespace viewtide::plan

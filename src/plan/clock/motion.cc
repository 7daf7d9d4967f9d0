#include "plan/clock/motion.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace viewtide::plan {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Value;
using Parts = std::vector<ClockPart>;
using Direction = Rounding::Direction;

// Dates count as milliseconds. It never fails: what is no number has no boundary.
Owned as_number(const Owned& expression) {
  return doc("$convert", doc({{"input", expression}, {"to", "double"}, {"onError", nullptr}}));
}

Owned number_of(const ClockPart& part) {
  return part.is_whole ? as_number(part.expression) : part.expression;
}

Owned minus(const Owned& left, const Owned& right) { return doc("$subtract", array({left, right})); }

Parts alternatives_of(const Motion& motion) { return motion.parts.empty() ? Parts(1) : motion.parts; }

Motion with_parts(Parts parts) {
  constexpr size_t kMostParts = 16;
  Motion motion;
  for (ClockPart& part : parts) {
    const bool is_new = std::ranges::none_of(motion.parts, [&](const ClockPart& other) {
      return other.expression == part.expression && other.is_whole == part.is_whole &&
             other.slack >= part.slack;
    });
    if (is_new) motion.parts.push_back(std::move(part));
  }
  if (motion.parts.size() == 1 && !motion.parts.front().expression.present()) return {};
  return motion.parts.size() > kMostParts ? motion.as_opaque() : motion;
}

ClockPart sum_of(const ClockPart& left, const ClockPart& right) {
  if (!left.expression.present() && !right.expression.present()) return {};
  if (!left.expression.present()) return sum_of(right, left);
  if (!right.expression.present()) return {number_of(left), false, left.is_stepwise, left.slack, left.unit};
  return {doc("$add", array({number_of(left), number_of(right)})), false,
          left.is_stepwise && right.is_stepwise, left.slack + right.slack,
          std::min(left.unit, right.unit) / 2};
}

// A number, or a product of numbers. Zero for anything else.
double size_of(Value constant) {
  if (constant.is_number()) return std::abs(constant.as_double());
  double product = constant["$multiply"].empty() ? 0 : 1;
  for (const bson::Field& factor : constant["$multiply"]) product *= size_of(factor.value);
  return product;
}

ClockPart negated(ClockPart part) {
  if (!part.expression.present()) return part;
  return {minus(0, number_of(part)), false, part.is_stepwise, part.slack, part.unit};
}

double offset_of(const Rounding& rounding) {
  return rounding.direction == Direction::to_nearest ? rounding.step / 2 : 0;
}

// The values before rounding at which the rounded one reaches or leaves one that it is compared with.
std::set<double> levels_compared(const Rounding& rounding) {
  std::set<double> levels;
  for (const double value : rounding.compared_with) {
    const double steps = value / rounding.step;
    const bool is_cut = rounding.direction == Direction::toward_zero;
    // A fraction of a step is inexact, so it may be either of two.
    const double doubt = rounding.step < 1 ? 1e-6 : 0;
    for (const double level : {std::ceil(steps - doubt), std::floor(steps + doubt) + 1}) {
      if (is_cut ? level > 0 : rounding.direction != Direction::up) {
        levels.insert(level * rounding.step - offset_of(rounding));
      }
      if (is_cut ? level <= 0 : rounding.direction == Direction::up) {
        levels.insert((level - 1) * rounding.step);
      }
    }
  }
  return levels;
}

}  // namespace

bool Motion::is_stepwise() const {
  return !is_opaque && std::ranges::all_of(parts, [](const ClockPart& part) {
    return part.is_stepwise || !part.expression.present();
  });
}

Motion either_of(const Motion& one, const Motion& other) {
  Parts parts = alternatives_of(one);
  std::ranges::move(alternatives_of(other), std::back_inserter(parts));
  return with_parts(std::move(parts));
}

Motion sum_of(const Motion& left, const Motion& right) {
  Parts parts;
  for (const ClockPart& first : alternatives_of(left)) {
    for (const ClockPart& second : alternatives_of(right)) parts.push_back(sum_of(first, second));
  }
  return with_parts(std::move(parts));
}

Motion scaled(const Motion& motion, std::string_view operation, Value factor) {
  const double size = size_of(factor);
  const double growth = operation == "$divide" ? 1 / size : size;
  Parts parts = motion.parts;
  for (ClockPart& part : parts) {
    if (!part.expression.present()) continue;
    if (size == 0 && part.slack > 0) return motion.as_opaque();
    part.expression = doc(operation, array({number_of(part), as_number(factor)}));
    part.is_whole = false;
    part.slack = size == 0 ? 0 : part.slack * growth;
    part.unit = size == 0 ? part.unit : part.unit / growth;
  }
  return with_parts(std::move(parts));
}

Motion in_units(const Motion& date, Value call) {
  constexpr Date kYear2000{std::chrono::days(10'957)};
  const Value zone = call["timezone"];
  // The server rounds the difference of two offsets from UTC, so counts of these do not quite add up.
  const bool is_inexact = zone.present() && one_of(call["unit"].as_string(), {"hour", "minute"});
  Parts parts = date.parts;
  for (ClockPart& part : parts) {
    if (!part.expression.present()) continue;
    const Owned counted = bson::with(bson::with(call, "startDate", kYear2000), "endDate", part.expression);
    // A trace of the offset makes the count move when only the offset does.
    const Owned offset =
        doc("$dateToString", doc({{"date", part.expression}, {"format", "%Z"}, {"timezone", zone}}));
    const Owned trace = is_inexact ? doc("$divide", array({doc("$toDouble", offset), 1e6})) : Owned();
    part = {.expression = doc("$add", array({doc("$dateDiff", counted), trace})),
            .is_stepwise = true,
            .slack = is_inexact ? 1.5 : 0};
  }
  return with_parts(std::move(parts));
}

std::vector<Boundaries> boundaries_between(const Quantity& left, const Quantity& right) {
  std::vector<Boundaries> found;
  for (const ClockPart& first : alternatives_of(left.motion)) {
    for (const ClockPart& second : alternatives_of(right.motion)) {
      if (first.is_whole && second.is_whole) {
        found.push_back(every_change_of(doc("$cmp", array({first.expression, second.expression}))));
      } else if (first.is_whole && !second.expression.present()) {
        found.push_back({{first.expression}, array({right.expression})});
      } else if (second.is_whole && !first.expression.present()) {
        found.push_back({{second.expression}, array({left.expression})});
      } else if (const ClockPart gap = sum_of(first, negated(second)); gap.expression.present()) {
        // The two meet once the clock's part has made up for their difference.
        const Owned difference = minus(as_number(left.expression), as_number(right.expression));
        found.push_back({{gap.expression, gap.slack}, array({minus(gap.expression, difference)})});
      }
    }
  }
  return found;
}

std::vector<Boundaries> boundaries_of_rounded(const Quantity& operand,
                                              const std::shared_ptr<Rounding>& rounding) {
  const double step = rounding->step;
  const Owned value = as_number(operand.expression);
  const Owned steps =
      doc("$floor", doc("$divide", array({doc("$add", array({value, offset_of(*rounding)})), step})));
  const Owned last = minus(doc("$multiply", array({steps, step})), offset_of(*rounding));
  // Rounding to the nearest also turns -0 into 0.
  const Owned zero = rounding->direction == Direction::to_nearest ? Owned(0) : Owned();
  const Owned levels =
      doc("$ifNull", array({"$$viewtide_levels", array({last, doc("$add", array({last, step})), zero})}));
  std::vector<Boundaries> found;
  for (const ClockPart& part : operand.motion.parts) {
    if (!part.expression.present()) continue;
    const Owned reached_at = minus(number_of(part), minus(value, "$$viewtide_level"));
    found.push_back({{number_of(part), part.slack},
                     doc("$map", doc({{"input", levels}, {"as", "viewtide_level"}, {"in", reached_at}})),
                     {},
                     rounding});
  }
  return found;
}

Owned Boundaries::final_values() const {
  if (!rounding) return values;
  const Owned levels = rounding->is_used_otherwise ? nullptr : bson::array_of(levels_compared(*rounding));
  return doc("$let", doc({{"vars", doc("viewtide_levels", levels)}, {"in", values}}));
}

Boundaries every_change_of(const Owned& clock) { return {{clock}, array({clock})}; }

}  // namespace viewtide::plan

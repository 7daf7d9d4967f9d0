#include "plan/clock/drift.h"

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

// Dates count as milliseconds. It never fails: what is no number has no boundary.
Owned as_number(const Owned& expression) {
  return doc("$convert", doc({{"input", expression}, {"to", "double"}, {"onError", nullptr}}));
}

Owned number_of(const ClockPart& part) {
  return part.is_whole ? as_number(part.expression) : part.expression;
}

Owned minus(const Owned& left, const Owned& right) { return doc("$subtract", array({left, right})); }

Parts alternatives_of(const Drift& drift) { return drift.parts.empty() ? Parts(1) : drift.parts; }

Drift with_parts(Parts parts) {
  constexpr size_t kMostParts = 16;
  Drift drift;
  for (ClockPart& part : parts) {
    const bool is_new = std::ranges::none_of(drift.parts, [&](const ClockPart& other) {
      return other.expression == part.expression && other.is_whole == part.is_whole &&
             other.slack >= part.slack;
    });
    if (is_new) drift.parts.push_back(std::move(part));
  }
  if (drift.parts.size() == 1 && !drift.parts.front().expression.present()) return {};
  return drift.parts.size() > kMostParts ? drift.as_opaque() : drift;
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

}  // namespace

bool Drift::is_stepwise() const {
  return !is_opaque && std::ranges::all_of(parts, [](const ClockPart& part) {
    return part.is_stepwise || !part.expression.present();
  });
}

Drift either_of(const Drift& one, const Drift& other) {
  Parts parts = alternatives_of(one);
  std::ranges::move(alternatives_of(other), std::back_inserter(parts));
  return with_parts(std::move(parts));
}

Drift sum_of(const Drift& left, const Drift& right) {
  Parts parts;
  for (const ClockPart& first : alternatives_of(left)) {
    for (const ClockPart& second : alternatives_of(right)) parts.push_back(sum_of(first, second));
  }
  return with_parts(std::move(parts));
}

Drift scaled(const Drift& drift, std::string_view operation, Value factor) {
  const double size = size_of(factor);
  const double growth = operation == "$divide" ? 1 / size : size;
  Parts parts = drift.parts;
  for (ClockPart& part : parts) {
    if (!part.expression.present()) continue;
    if (size == 0 && part.slack > 0) return drift.as_opaque();
    part.expression = doc(operation, array({number_of(part), as_number(factor)}));
    part.is_whole = false;
    part.slack = size == 0 ? 0 : part.slack * growth;
    part.unit = size == 0 ? part.unit : part.unit / growth;
  }
  return with_parts(std::move(parts));
}

Drift in_units(const Drift& date, Value call) {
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
  for (const ClockPart& first : alternatives_of(left.drift)) {
    for (const ClockPart& second : alternatives_of(right.drift)) {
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

std::vector<Boundaries> boundaries_around(const Quantity& operand, double step, double offset) {
  const Owned value =
      doc("$divide", array({doc("$add", array({as_number(operand.expression), offset})), step}));
  const Owned since_last = doc("$multiply", array({minus(value, doc("$floor", value)), step}));
  std::vector<Boundaries> found;
  for (const ClockPart& part : operand.drift.parts) {
    if (!part.expression.present()) continue;
    const Owned last = minus(number_of(part), since_last);
    found.push_back({{number_of(part), part.slack}, array({last, doc("$add", array({last, step}))})});
  }
  return found;
}

Boundaries every_change_of(const Owned& clock) { return {{clock}, array({clock})}; }

}  // namespace viewtide::plan

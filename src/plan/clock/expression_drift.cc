#include "plan/clock/expression_drift.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "plan/clock/instant.h"

namespace viewtide::plan {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Type;
using bson::Value;

constexpr double kMillisecondsPerSecond = 1000;

bool is_comparison(std::string_view name) {
  return one_of(name, {"$eq", "$ne", "$gt", "$gte", "$lt", "$lte", "$cmp"});
}
bool is_rounding(std::string_view name) {
  return one_of(name, {"$floor", "$ceil", "$trunc", "$round", "$toInt", "$toLong", "$toDate"});
}
bool is_plain_text(Value value) { return value.is(Type::string) && !value.as_string().starts_with('$'); }

// As an array or a document of expressions. Those of a $cond and a $switch are in the order of their
// evaluation.
Owned listed_arguments(std::string_view name, Value arguments) {
  if (name == "$cond" && arguments.is(Type::document))
    return array({arguments["if"], arguments["then"], arguments["else"]});
  if (name != "$switch") {
    return arguments.is_container() && !arguments.first_name().starts_with('$') ? Owned(arguments)
                                                                                : array({arguments});
  }
  bson::ArrayBuilder list;
  for (const auto& [index, branch] : arguments["branches"]) list.add(branch["case"]).add(branch["then"]);
  return list.add(arguments["default"]).finish();
}

// The other way.
Owned call_with(std::string_view name, Value arguments, Value listed) {
  if (name != "$switch") {
    return doc(name, listed.is(Type::array) && !arguments.is(Type::array) && name != "$cond" ? listed.first()
                                                                                             : listed);
  }
  const std::vector<Value> list = bson::elements_of(listed);
  bson::ArrayBuilder branches;
  for (size_t i = 0; i + 1 < list.size(); i += 2)
    branches.add(doc({{"case", list[i]}, {"then", list[i + 1]}}));
  return doc(name, doc({{"branches", branches.finish()},
                        {"default", list.size() % 2 == 1 ? list.back() : Value()}}));
}

// When the server does not evaluate the operand after these. Missing if it always does.
Owned skip_condition(std::string_view name, std::span<const Quantity> earlier) {
  if (earlier.empty() || !one_of(name, {"$and", "$or", "$ifNull", "$cond", "$switch"})) return {};
  const bool has_cases = one_of(name, {"$cond", "$switch"});
  bson::ArrayBuilder reasons;
  for (size_t i = 0; i < earlier.size(); i += has_cases ? 2 : 1) {
    const Owned& operand = earlier[i].expression;
    if (name == "$ifNull") {
      reasons.add(doc("$ne", array({null_if_missing(operand), nullptr})));
    } else {
      reasons.add(name == "$and" || (has_cases && i + 1 == earlier.size()) ? doc("$not", array({operand}))
                                                                           : operand);
    }
  }
  return doc("$or", reasons.finish());
}

Drift of_closed(Owned closed, bool moves, bool is_stepwise) {
  Drift drift{.closed = std::move(closed)};
  if (moves)
    drift.parts.push_back({.expression = drift.closed, .is_whole = true, .is_stepwise = is_stepwise});
  return drift;
}

bool rounds_to_steps(std::string_view name, Value operand) {
  return is_rounding(name) && operand["$divide"]["1"].as_double() >= kMillisecondsPerSecond;
}

}  // namespace

bool makes_steps(std::string_view name, Value arguments) {
  if (one_of(name, {"$dateTrunc", "$dateDiff"})) {
    return is_plain_text(arguments["unit"]) && arguments["unit"].as_string() != "millisecond";
  }
  if (name == "$dateToString") {
    return is_plain_text(arguments["format"]) &&
           arguments["format"].as_string().find("%L") == std::string_view::npos;
  }
  return is_comparison(name) ||
         one_of(name, {"$year", "$month", "$week", "$dayOfYear", "$dayOfMonth", "$dayOfWeek", "$hour",
                       "$minute", "$second", "$isoWeekYear", "$isoWeek", "$isoDayOfWeek", "$type"});
}

Drift ExpressionDrift::of(Value expression) {
  constexpr size_t kMostBytes = size_t{64} << 10U;
  if (expression.is(Type::string) && expression.as_string().starts_with('$'))
    return of_reference(expression.as_string());
  const std::string_view name = expression.first_name();
  if (!expression.is_container() || one_of(name, {"$literal", "$const"})) return {.closed = expression};
  if (name == "$let") return of_let(expression.first());
  Drift drift =
      one_of(name, {"$map", "$filter", "$reduce"}) ? of_loop(name, expression.first()) : of_call(expression);
  // Fields that are made of each other can double its size at every stage.
  if (drift.closed.bytes().size() > kMostBytes && !drift.moves()) return {};
  if (std::ranges::any_of(
          drift.parts, [](const ClockPart& part) { return part.expression.bytes().size() > kMostBytes; })) {
    drift = drift.as_opaque();
  }
  if (drift.moves() && (!drift.is_opaque || !drift.expression.present())) {
    drift.expression = expression;
    drift.stage = stage_;
  }
  return drift;
}

Drift ExpressionDrift::of_field(std::string_view path) {
  if (const auto field = fields_.find(path); field != fields_.end()) return field->second;
  Drift result;
  for (const auto& [name, drift] : fields_) {
    if (!path.empty() && name != top_level(path)) continue;
    if (Drift rest = blurred(drift); rest.moves()) result = std::move(rest);
  }
  return result;
}

Drift ExpressionDrift::of_reference(std::string_view text) {
  if (!text.starts_with("$$")) return of_field(text.substr(1));
  const std::string_view name = top_level(text.substr(2));
  const std::string_view path = text.substr(std::min(text.size(), name.size() + 3));
  if (one_of(name, {"ROOT", "CURRENT"})) return of_field(path);
  const auto variable = variables_.find(name);
  if (variable != variables_.end()) return path.empty() ? variable->second : blurred(variable->second);
  Drift drift = of_closed(text, name == kInstantName, false);
  drift.expression = text;
  drift.stage = stage_;
  return drift;
}

Drift ExpressionDrift::blurred(const Drift& drift) {
  if (!drift.is_stepwise()) return drift.as_opaque();
  for (const ClockPart& part : drift.parts) {
    if (part.expression.present()) found_.push_back(every_change_of(part.expression));
  }
  return {};
}

void ExpressionDrift::observe(const Drift& drift) {
  if (!blurred(drift).moves()) return;
  throw UsageError(
      fmt::format("{} uses $$NOW in {}, which differs at every instant, and the result depends on it. Round "
                  "the clock, as {{ $dateTrunc: "
                  "{{ date: '$$NOW', unit: 'day' }} }} does, or count whole units with $dateDiff. If the "
                  "value is only compared, "
                  "$unset it after that",
                  drift.stage, text_with_now(drift.expression)));
}

Drift ExpressionDrift::of_let(Value call) {
  if (call["vars"]["CURRENT"].present())
    throw UsageError(stage_ + " binds CURRENT, which hides where $$NOW goes");
  Drifts inner = variables_;
  for (const auto& [name, value] : call["vars"]) inner.insert_or_assign(std::string(name), of(value));
  const size_t first = found_.size();
  Drift drift = ExpressionDrift(fields_, std::move(inner), stage_, found_).of(call["in"]);
  wrap_from(first, [&](const Owned& values) { return doc("$let", bson::with(call, "in", values)); });
  return drift;
}

Drift ExpressionDrift::of_loop(std::string_view name, Value call) {
  const std::string_view body = name == "$filter" ? "cond" : "in";
  const std::string element(call["as"].present() ? call["as"].as_string() : "this");
  Drift result = blurred(of(bson::with(call, body, {})));
  Drifts inner = variables_;
  inner[element] = {};
  if (name == "$reduce") inner["value"] = {};
  const size_t first = found_.size();
  const Drift each = ExpressionDrift(fields_, std::move(inner), stage_, found_).of(call[body]);
  if (Drift rest = blurred(each); rest.moves()) result = std::move(rest);
  wrap_from(first, [&](const Owned& values) {
    if (name == "$reduce" && refers_to({"$set", values}, "$$value")) result.is_opaque = true;
    const Owned all = doc(
        "$map",
        doc({{"input", doc("$ifNull", array({call["input"], array()}))}, {"as", element}, {"in", values}}));
    return doc("$reduce", doc({{"input", all},
                               {"initialValue", array()},
                               {"in", doc("$concatArrays", array({"$$value", "$$this"}))}}));
  });
  if (result.is_opaque) found_.resize(first);
  return result;
}

// Or an array, or a document of fields.
Drift ExpressionDrift::of_call(Value expression) {
  const bool is_call = expression.first_name().starts_with('$') && expression.count() == 1;
  const std::string_view name = is_call ? expression.first_name() : "";
  const Owned arguments = is_call ? listed_arguments(name, expression.first()) : Owned(expression);
  std::vector<Quantity> operands = operands_of(name, arguments);
  if (name == "$getField" && !arguments["input"].present()) operands.push_back({of_field("")});
  const auto all_are = [&](auto test) { return std::ranges::all_of(operands, test, &Quantity::drift); };
  if (!all_are([](const Drift& drift) { return drift.closed.present(); })) {
    if (all_are([](const Drift& drift) { return !drift.moves(); })) return {};
    return std::ranges::any_of(operands, &Drift::is_opaque, &Quantity::drift)
               ? all_blurred(operands)
               : combined(name, arguments, operands);
  }
  size_t next = 0;
  const Owned closed = map_children(
      arguments, [&](std::string_view /*name*/, Value /*child*/) { return operands[next++].drift.closed; });
  return of_closed(
      is_call ? call_with(name, expression.first(), closed) : closed, !all_are(&Drift::is_constant),
      all_are(&Drift::is_stepwise) || makes_steps(name, closed) || rounds_to_steps(name, closed.first()));
}

// A boundary must not be worked out for a row on which that could fail, and the server would not try it.
std::vector<Quantity> ExpressionDrift::operands_of(std::string_view name, Value arguments) {
  std::vector<Quantity> operands;
  for (const bson::Field& argument : arguments) {
    const size_t first = found_.size();
    Drift drift = of(argument.value);
    if (const Owned skipped = found_.size() > first ? skip_condition(name, operands) : Owned();
        skipped.present()) {
      wrap_from(first, [&](const Owned& values) { return doc("$cond", array({skipped, array(), values})); });
    }
    operands.push_back({std::move(drift), argument.value});
  }
  return operands;
}

Drift ExpressionDrift::combined(std::string_view name, Value arguments, Quantities operands) {
  if (is_comparison(name) && operands.size() == 2) {
    note(boundaries_between(operands[0], operands[1]));
    return {};
  }
  if (one_of(name, {"$cond", "$switch", "$ifNull"})) return chosen(name, operands);
  if (one_of(name, {"$min", "$max"}) && operands.size() == 2) {
    note(boundaries_between(operands[0], operands[1]));
    return either_of(operands[0].drift, operands[1].drift);
  }
  if (one_of(name, {"$dateAdd", "$dateSubtract", "$dateDiff"})) return of_dates(name, arguments, operands);
  return is_rounding(name) ? rounded(name, operands) : calculated(name, operands);
}

Drift ExpressionDrift::chosen(std::string_view name, Quantities operands) {
  std::optional<Drift> result;
  for (size_t i = 0; i < operands.size(); ++i) {
    const bool is_test = name != "$ifNull" && i % 2 == 0 && i + 1 < operands.size();
    Drift drift = is_test ? blurred(operands[i].drift) : operands[i].drift;
    if (!is_test) drift = either_of(result.value_or(drift), drift);
    if (drift.is_opaque) return drift;
    if (!is_test) result = std::move(drift);
  }
  return result.value_or(Drift{});
}

Drift ExpressionDrift::calculated(std::string_view name, Quantities operands) {
  const Drift& first = operands.front().drift;
  if (one_of(name, {"$toDouble", "$toDecimal"})) return sum_of(first, {});
  if (name == "$abs") {
    note(boundaries_between(operands.front(), {{}, 0}));
    return either_of(sum_of(first, {}), negated(first));
  }
  if (name == "$subtract" && operands.size() == 2) return sum_of(first, negated(operands[1].drift));
  if (name == "$divide" && operands.size() == 2 && operands[1].drift.is_constant()) {
    return scaled(first, name, operands[1].drift.closed);
  }
  const auto is_variable = [](const Quantity& operand) { return !operand.drift.is_constant(); };
  if (name != "$add" && (name != "$multiply" || std::ranges::count_if(operands, is_variable) > 1))
    return all_blurred(operands);
  Drift result = name == "$add" ? Drift{} : std::ranges::find_if(operands, is_variable)->drift;
  for (const Quantity& operand : operands) {
    if (result.is_opaque) break;
    if (name == "$add") result = sum_of(result, operand.drift);
    if (name != "$add" && !is_variable(operand)) result = scaled(result, name, operand.drift.closed);
  }
  return result;
}

Drift ExpressionDrift::rounded(std::string_view name, Quantities operands) {
  const Drift& drift = operands.front().drift;
  const Value places = operands.size() > 1 ? Value(operands[1].expression) : Value();
  if (drift.is_stepwise() || (places.present() && !places.is_number())) return all_blurred(operands);
  const double step = std::pow(10, -places.as_double());
  const bool is_coarse = std::ranges::all_of(drift.parts, [&](const ClockPart& part) {
    return !part.expression.present() || part.unit * step >= kMillisecondsPerSecond * 0.99;
  });
  if (is_coarse) {
    note(boundaries_around(operands.front(), step, name == "$round" ? step / 2 : 0));
    return {};
  }
  Drift result = sum_of(drift, {});
  for (ClockPart& part : result.parts) part.slack += step;
  return result;
}

Drift ExpressionDrift::of_dates(std::string_view name, Value call, Quantities operands) {
  std::map<std::string_view, Drift> given;
  Owned options = doc();
  bool has_constant_options = is_plain_text(call["unit"]);
  for (const auto& [option, value] : call) {
    const Drift& drift = given.emplace(option, operands[given.size()].drift).first->second;
    if (one_of(option, {"startDate", "endDate", "amount"})) continue;
    has_constant_options = has_constant_options && drift.is_constant();
    options = bson::with(options, option, drift.closed);
  }
  const std::string_view unit = call["unit"].as_string();
  const Drift& start = given["startDate"];
  const Drift& end = given["endDate"];
  if (!has_constant_options || given["amount"].moves()) return all_blurred(operands);
  if (name != "$dateDiff") {
    const bool has_fixed_length = one_of(unit, {"millisecond", "second", "minute", "hour"}) ||
                                  (one_of(unit, {"day", "week"}) && !call["timezone"].present());
    return has_fixed_length ? sum_of(start, {}) : all_blurred(operands);
  }
  if (unit == "millisecond") return sum_of(end, negated(start));
  const auto is_sum = [](const ClockPart& part) { return part.expression.present() && !part.is_whole; };
  if (std::ranges::any_of(start.parts, is_sum) || std::ranges::any_of(end.parts, is_sum))
    return all_blurred(operands);
  return sum_of(in_units(end, options), negated(in_units(start, options)));
}

Drift ExpressionDrift::all_blurred(Quantities operands) {
  Drift result;
  for (const Quantity& operand : operands) {
    if (Drift rest = blurred(operand.drift); rest.moves()) result = std::move(rest);
  }
  return result;
}

void ExpressionDrift::note(std::vector<Boundaries> boundaries) {
  std::ranges::move(boundaries, std::back_inserter(found_));
}

void ExpressionDrift::wrap_from(size_t first, const Wrap& wrap) {
  constexpr size_t kMostBytes = size_t{2} << 20U;
  size_t bytes = 0;
  for (size_t i = 0; i < found_.size(); ++i) {
    if (i >= first) found_[i].values = wrap(found_[i].values);
    bytes += found_[i].values.bytes().size();
    if (bytes > kMostBytes)
      throw UsageError(stage_ + " compares with $$NOW too often to follow each comparison");
  }
}

}  // namespace viewtide::plan

#include "plan/clock/expression_motion.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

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
  if (name == "$cond" && arguments.is(Type::document)) {
    return array({arguments["if"], arguments["then"], arguments["else"]});
  }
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
  for (size_t i = 0; i + 1 < list.size(); i += 2) {
    branches.add(doc({{"case", list[i]}, {"then", list[i + 1]}}));
  }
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

Motion of_closed(Owned closed, bool moves, bool is_stepwise) {
  Motion motion{.closed = std::move(closed)};
  if (moves) {
    motion.parts.push_back({.expression = motion.closed, .is_whole = true, .is_stepwise = is_stepwise});
  }
  return motion;
}

// The ways of cutting the clock short that came before $dateTrunc. `operands` is an array.
bool cuts_to_steps(std::string_view name, Value operands) {
  constexpr int64_t kLengthToSeconds = 19;
  const Value first = operands.first();
  if (one_of(name, {"$substr", "$substrBytes", "$substrCP"})) {
    const bool is_iso_text =
        first == doc("$toString", kInstant) || first == doc("$dateToString", doc("date", kInstant));
    return is_iso_text && operands["1"].is_number() && operands["2"].as_int64() > 0 &&
           operands["1"].as_int64() + operands["2"].as_int64() <= kLengthToSeconds;
  }
  if (name != "$subtract") {
    return is_rounding(name) && first["$divide"]["1"].as_double() >= kMillisecondsPerSecond;
  }
  const Value remainder = operands["1"]["$mod"];
  return (remainder["0"] == first || remainder["0"] == doc("$toLong", first)) &&
         remainder["1"].as_double() >= kMillisecondsPerSecond;
}

Rounding::Direction direction_of(std::string_view name) {
  if (name == "$floor") return Rounding::Direction::down;
  if (name == "$ceil") return Rounding::Direction::up;
  return name == "$round" ? Rounding::Direction::to_nearest : Rounding::Direction::toward_zero;
}

bool is_test_of(std::string_view name, size_t place, size_t count) {
  return name != "$ifNull" && place % 2 == 0 && place + 1 < count;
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

Motion ExpressionMotion::of(Value expression) {
  constexpr size_t kMostBytes = size_t{64} << 10U;
  if (expression.is(Type::string) && expression.as_string().starts_with('$')) {
    return of_reference(expression.as_string());
  }
  const std::string_view name = expression.first_name();
  if (!expression.is_container() || one_of(name, {"$literal", "$const"})) return {.closed = expression};
  if (name == "$let") return of_let(expression.first());
  Motion motion =
      one_of(name, {"$map", "$filter", "$reduce"}) ? of_loop(name, expression.first()) : of_call(expression);
  // Fields that are made of each other can double its size at every stage.
  if (motion.closed.bytes().size() > kMostBytes && !motion.moves()) return {};
  if (std::ranges::any_of(
          motion.parts, [](const ClockPart& part) { return part.expression.bytes().size() > kMostBytes; })) {
    motion = motion.as_opaque();
  }
  if (motion.moves() && !motion.is_blamed) {
    motion.expression = expression;
    motion.stage = stage_;
    motion.is_blamed = motion.is_opaque;
  }
  return motion;
}

Motion ExpressionMotion::of_field(std::string_view path) {
  const auto overlaps = [&](std::string_view name) {
    return path.empty() || is_path_within(name, path) || is_path_within(path, name);
  };
  Motion result;
  for (const auto& [name, motion] : fields_) {
    if (!overlaps(name)) continue;
    if (name == path) return motion;
    if (Motion rest = blurred(motion); rest.moves()) result = std::move(rest);
  }
  return result;
}

Motion ExpressionMotion::of_reference(std::string_view text) {
  if (!text.starts_with("$$")) return of_field(text.substr(1));
  const std::string_view name = top_level(text.substr(2));
  const std::string_view path = text.substr(std::min(text.size(), name.size() + 3));
  if (one_of(name, {"ROOT", "CURRENT"})) return of_field(path);
  const auto variable = variables_.find(name);
  if (variable != variables_.end()) return path.empty() ? variable->second : blurred(variable->second);
  Motion motion = of_closed(text, name == kInstantName, false);
  motion.expression = text;
  motion.stage = stage_;
  return motion;
}

Motion ExpressionMotion::blurred(const Motion& motion) {
  if (!motion.is_stepwise()) return motion.as_opaque();
  if (motion.rounding) motion.rounding->is_used_otherwise = true;
  for (const ClockPart& part : motion.parts) {
    if (part.expression.present()) found_.push_back(every_change_of(part.expression));
  }
  return {};
}

void ExpressionMotion::observe(const Motion& motion, std::string_view more_advice) {
  if (!blurred(motion).moves()) return;
  throw UsageError(fmt::format(
      "{} uses $$NOW{}, which {}differs at every instant. Round the clock, as {{ $dateTrunc: "
      "{{ date: '$$NOW', unit: 'day' }} }} does, or count whole units with $dateDiff{}",
      motion.stage, motion.expression.is_container() ? " in " + text_with_now(motion.expression) : " itself",
      motion.is_blamed ? "as far as Viewtide can tell " : "", more_advice));
}

Motion ExpressionMotion::of_let(Value call) {
  if (call["vars"]["CURRENT"].present()) {
    throw UsageError(stage_ + " binds CURRENT, which hides where $$NOW goes");
  }
  Motions inner = variables_;
  for (const auto& [name, value] : call["vars"]) inner.insert_or_assign(std::string(name), of(value));
  const size_t first = found_.size();
  Motion motion = ExpressionMotion(fields_, std::move(inner), stage_, found_).of(call["in"]);
  wrap_from(first, [&](const Owned& values) { return doc("$let", bson::with(call, "in", values)); });
  return motion;
}

Motion ExpressionMotion::of_loop(std::string_view name, Value call) {
  const std::string_view body = name == "$filter" ? "cond" : "in";
  const std::string element(call["as"].present() ? call["as"].as_string() : "this");
  Motion result = blurred(of(bson::with(call, body, {})));
  Motions inner = variables_;
  inner[element] = {};
  const std::string so_far(call["valueAs"].present() ? call["valueAs"].as_string() : "value");
  if (name == "$reduce") inner[so_far] = {};
  inner[std::string(call["arrayIndexAs"].present() ? call["arrayIndexAs"].as_string() : "IDX")] = {};
  const size_t first = found_.size();
  const Motion each = ExpressionMotion(fields_, std::move(inner), stage_, found_).of(call[body]);
  if (Motion rest = blurred(each); rest.moves()) result = std::move(rest);
  wrap_from(first, [&](const Owned& values) {
    if (name == "$reduce" && refers_to({"$set", values}, "$$" + so_far)) result.is_opaque = true;
    const Owned all = doc("$map", doc({{"input", doc("$ifNull", array({call["input"], array()}))},
                                       {"as", element},
                                       {"arrayIndexAs", call["arrayIndexAs"]},
                                       {"in", values}}));
    return doc("$reduce", doc({{"input", all},
                               {"initialValue", array()},
                               {"in", doc("$concatArrays", array({"$$value", "$$this"}))}}));
  });
  if (result.is_opaque) found_.resize(first);
  return result;
}

// Or an array, or a document of fields.
Motion ExpressionMotion::of_call(Value expression) {
  const bool is_call = expression.first_name().starts_with('$') && expression.count() == 1;
  const std::string_view name = is_call ? expression.first_name() : "";
  const Owned arguments = is_call ? listed_arguments(name, expression.first()) : Owned(expression);
  std::vector<Quantity> operands = operands_of(name, arguments);
  if (name == "$getField" && !arguments["input"].present()) operands.push_back({of_field("")});
  const auto all_are = [&](auto test) { return std::ranges::all_of(operands, test, &Quantity::motion); };
  if (!all_are([](const Motion& motion) { return motion.closed.present(); })) {
    if (Motion passed = past_roundings(name, operands);
        all_are([](const Motion& motion) { return !motion.moves(); })) {
      return passed;
    }
    return std::ranges::any_of(operands, &Motion::is_opaque, &Quantity::motion)
               ? all_blurred(operands)
               : combined(name, arguments, operands);
  }
  size_t next = 0;
  const Owned closed = map_children(
      arguments, [&](std::string_view /*name*/, Value /*child*/) { return operands[next++].motion.closed; });
  return of_closed(is_call ? call_with(name, expression.first(), closed) : closed,
                   !all_are(&Motion::is_constant),
                   all_are(&Motion::is_stepwise) || makes_steps(name, closed) || cuts_to_steps(name, closed));
}

// A boundary must not be worked out for a row on which that could fail, and the server would not try it.
std::vector<Quantity> ExpressionMotion::operands_of(std::string_view name, Value arguments) {
  std::vector<Quantity> operands;
  for (const bson::Field& argument : arguments) {
    const size_t first = found_.size();
    Motion motion = of(argument.value);
    if (const Owned skipped = found_.size() > first ? skip_condition(name, operands) : Owned();
        skipped.present()) {
      wrap_from(first, [&](const Owned& values) { return doc("$cond", array({skipped, array(), values})); });
    }
    operands.push_back({std::move(motion), argument.value});
  }
  return operands;
}

// Notes what the operator does with each rounded operand, which then no longer moves. Gives the result if
// that is such an operand itself.
Motion ExpressionMotion::past_roundings(std::string_view name, std::span<Quantity> operands) {
  const bool moves_alone = std::ranges::count_if(operands, &Motion::moves, &Quantity::motion) == 1;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].motion.rounding) continue;
    Motion motion = std::exchange(operands[i].motion, {});
    if (moves_alone && one_of(name, {"$cond", "$switch", "$ifNull"}) &&
        !is_test_of(name, i, operands.size())) {
      return motion;
    }
    const Value other = moves_alone && is_comparison(name) && operands.size() == 2
                            ? Value(operands[1 - i].motion.closed)
                            : Value();
    const Value constant = other["$literal"].present() ? other["$literal"] : other;
    if (constant.is_number() && std::isfinite(constant.as_double())) {
      motion.rounding->compared_with.insert(constant.as_double());
    } else if (!constant.is(Type::null)) {
      blurred(motion);
    }
  }
  return {};
}

Motion ExpressionMotion::combined(std::string_view name, Value arguments, Quantities operands) {
  if (is_comparison(name) && operands.size() == 2) {
    note(boundaries_between(operands[0], operands[1]));
    return {};
  }
  if (one_of(name, {"$cond", "$switch", "$ifNull"})) return chosen(name, operands);
  if (one_of(name, {"$min", "$max"}) && operands.size() > 1 && operands.size() <= 4) {
    Motion result = operands.front().motion;
    for (size_t i = 1; i < operands.size() && !result.is_opaque; ++i) {
      for (const Quantity& earlier : operands.first(i)) note(boundaries_between(earlier, operands[i]));
      result = either_of(result, operands[i].motion);
    }
    return result;
  }
  if (name == "$in" && operands.size() == 2 && !operands[0].motion.moves() &&
      operands[1].motion.closed.is(Type::array)) {
    for (const auto& [index, element] : operands[1].motion.closed) {
      if (refers_to({"$set", element}, kInstant)) {
        found_.push_back({{element}, array({operands[0].expression})});
      }
    }
    return {};
  }
  if (one_of(name, {"$toDouble", "$toDecimal", "$toInt", "$toLong", "$toDate"})) {
    return converted(name, operands);
  }
  if (one_of(name, {"$dateAdd", "$dateSubtract", "$dateDiff"})) return of_dates(name, arguments, operands);
  return is_rounding(name) ? rounded(name, operands) : calculated(name, operands);
}

Motion ExpressionMotion::chosen(std::string_view name, Quantities operands) {
  std::optional<Motion> result;
  for (size_t i = 0; i < operands.size(); ++i) {
    const bool is_test = is_test_of(name, i, operands.size());
    Motion motion = is_test ? blurred(operands[i].motion) : operands[i].motion;
    if (!is_test) motion = either_of(result.value_or(motion), motion);
    if (motion.is_opaque) return motion;
    if (!is_test) result = std::move(motion);
  }
  return result.value_or(Motion{});
}

Motion ExpressionMotion::calculated(std::string_view name, Quantities operands) {
  const Motion& first = operands.front().motion;
  if (name == "$abs") {
    note(boundaries_between(operands.front(), {{}, 0}));
    return either_of(sum_of(first, {}), negated(first));
  }
  if (name == "$subtract" && operands.size() == 2) return sum_of(first, negated(operands[1].motion));
  if (name == "$divide" && operands.size() == 2 && operands[1].motion.is_constant()) {
    return scaled(first, name, operands[1].motion.closed);
  }
  const auto is_variable = [](const Quantity& operand) { return !operand.motion.is_constant(); };
  if (name != "$add" && (name != "$multiply" || std::ranges::count_if(operands, is_variable) > 1)) {
    return all_blurred(operands);
  }
  Motion result = name == "$add" ? Motion{} : std::ranges::find_if(operands, is_variable)->motion;
  for (const Quantity& operand : operands) {
    if (result.is_opaque) break;
    if (name == "$add") result = sum_of(result, operand.motion);
    if (name != "$add" && !is_variable(operand)) result = scaled(result, name, operand.motion.closed);
  }
  return result;
}

// A whole part may be a text, which only the operator itself can read.
Motion ExpressionMotion::converted(std::string_view name, Quantities operands) {
  Quantity operand = operands.front();
  bool has_sum = false;
  for (ClockPart& part : operand.motion.parts) {
    if (part.is_whole) part.expression = doc(name, part.expression);
    has_sum = has_sum || (!part.is_whole && part.expression.present());
  }
  if (!has_sum || !is_rounding(name)) return operand.motion;
  return std::ranges::any_of(operand.motion.parts, &ClockPart::is_whole) ? all_blurred(operands)
                                                                         : rounded(name, operands);
}

Motion ExpressionMotion::rounded(std::string_view name, Quantities operands) {
  const Motion& motion = operands.front().motion;
  const Value places = operands.size() > 1 ? Value(operands[1].expression) : Value();
  if (places.present() && !places.is_number()) return all_blurred(operands);
  const double step = std::pow(10, -places.as_double());
  const bool is_coarse = std::ranges::all_of(motion.parts, [&](const ClockPart& part) {
    return !part.expression.present() || part.is_stepwise ||
           part.unit * step >= kMillisecondsPerSecond * 0.99;
  });
  if (is_coarse) {
    const auto rounding = std::make_shared<Rounding>(Rounding{direction_of(name), step});
    note(boundaries_of_rounded(operands.front(), rounding));
    return {.rounding = rounding};
  }
  Motion result = sum_of(motion, {});
  for (ClockPart& part : result.parts) part.slack += step;
  return result;
}

Motion ExpressionMotion::of_dates(std::string_view name, Value call, Quantities operands) {
  std::map<std::string_view, Motion> given;
  Owned options = doc();
  bool has_constant_options = is_plain_text(call["unit"]);
  for (const auto& [option, value] : call) {
    const Motion& motion = given.emplace(option, operands[given.size()].motion).first->second;
    if (one_of(option, {"startDate", "endDate", "amount"})) continue;
    has_constant_options = has_constant_options && motion.is_constant();
    options = bson::with(options, option, motion.closed);
  }
  const std::string_view unit = call["unit"].as_string();
  const Motion& start = given["startDate"];
  const Motion& end = given["endDate"];
  if (!has_constant_options || given["amount"].moves()) return all_blurred(operands);
  if (name != "$dateDiff") {
    const bool has_fixed_length = one_of(unit, {"millisecond", "second", "minute", "hour"}) ||
                                  (one_of(unit, {"day", "week"}) && !call["timezone"].present());
    return has_fixed_length ? sum_of(start, {}) : all_blurred(operands);
  }
  if (unit == "millisecond") return sum_of(end, negated(start));
  const auto is_sum = [](const ClockPart& part) { return part.expression.present() && !part.is_whole; };
  if (std::ranges::any_of(start.parts, is_sum) || std::ranges::any_of(end.parts, is_sum)) {
    return all_blurred(operands);
  }
  return sum_of(in_units(end, options), negated(in_units(start, options)));
}

Motion ExpressionMotion::all_blurred(Quantities operands) {
  Motion result;
  for (const Quantity& operand : operands) {
    if (Motion rest = blurred(operand.motion); rest.moves()) result = std::move(rest);
  }
  return result;
}

void ExpressionMotion::note(std::vector<Boundaries> boundaries) {
  std::ranges::move(boundaries, std::back_inserter(found_));
}

void ExpressionMotion::wrap_from(size_t first, const Wrap& wrap) {
  constexpr size_t kMostBytes = size_t{2} << 20U;
  size_t bytes = 0;
  for (size_t i = 0; i < found_.size(); ++i) {
    if (i >= first) found_[i].values = wrap(found_[i].values);
    bytes += found_[i].values.bytes().size();
    if (bytes > kMostBytes) {
      throw UsageError(stage_ + " compares with $$NOW too often to follow each comparison");
    }
  }
}

}  // namespace viewtide::plan

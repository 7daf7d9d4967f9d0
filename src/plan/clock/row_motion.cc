#include "plan/clock/row_motion.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "plan/paths.h"

namespace viewtide::plan {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Value;

constexpr std::string_view kNearest = "_viewtide_nearest_5c1e";

// A query on one field changes only where the field passes a value that it names.
void observe_test(std::string_view path, Value test, ExpressionMotion& motion) {
  const auto compare = [&](Value value) {
    motion.observe(motion.of(doc("$cmp", array({fmt::format("${}", path), bson::literal(value)}))));
  };
  if (!test.first_name().starts_with('$')) {
    return test.is(bson::Type::regex) ? motion.observe(motion.of_field(path)) : compare(test);
  }
  for (const auto& [name, operand] : test) {
    if (one_of(name, {"$eq", "$ne", "$gt", "$gte", "$lt", "$lte"}) && !operand.is_container()) {
      compare(operand);
    } else if (one_of(name, {"$in", "$nin"})) {
      for (const bson::Field& element : operand) observe_test(path, element.value, motion);
    } else {
      name == "$not" ? observe_test(path, operand, motion) : motion.observe(motion.of_field(path));
    }
  }
}

// No two of `fields` overlap.
void assign(std::string_view path, const Motion& value, ExpressionMotion& motion, Motions& fields) {
  std::erase_if(fields, [&](const auto& field) { return is_path_within(field.first, path); });
  const auto outer =
      std::ranges::find_if(fields, [&](const auto& field) { return is_path_within(path, field.first); });
  if (outer != fields.end()) outer->second = motion.blurred(outer->second);
  if (outer != fields.end() && outer->second.moves()) return;
  if (outer != fields.end()) fields.erase(outer);
  if (value.moves()) fields.emplace(path, value);
}

// A path through an array gives an array of the value. That is so rare that such a row may always be dirty.
void note_arrays_on(std::string_view path, const Motion& value, std::vector<Boundaries>& found) {
  bson::ArrayBuilder tests;
  for (size_t dot = path.find('.'); dot != std::string_view::npos; dot = path.find('.', dot + 1)) {
    tests.add(doc("$isArray", array({fmt::format("${}", path.substr(0, dot))})));
  }
  const Owned any = tests.finish();
  for (const ClockPart& part : value.parts) {
    if (any.empty() || !part.expression.present()) continue;
    found.push_back(
        {{part.expression}, doc("$cond", array({doc("$or", any), array({part.expression}), array()}))});
  }
}

void observe_order(Value pattern, ExpressionMotion& motion) {
  for (const bson::Field& key : pattern) motion.observe(motion.of_field(key.name));
}

// Of an accumulator: an expression, or a document of them.
void observe_arguments(Value arguments, ExpressionMotion& motion) {
  if (!arguments.is(bson::Type::document) || arguments.first_name().starts_with('$')) {
    return motion.observe(motion.of(arguments));
  }
  observe_order(arguments["sortBy"], motion);
  for (const bson::Field& argument : arguments) motion.observe(motion.of(argument.value));
}

// The $lookup again, for the boundaries of all that it reads. Only the nearest on each side matter, since the
// row is evaluated again when the clock gets to one.
Boundaries of_whole_lookup(const Stage& lookup, std::span<const Stage> before, Boundaries boundaries) {
  std::vector<Stage> inner(before.begin(), before.end());
  const auto nearest = [&](std::string_view side, std::string_view extreme) {
    return doc(extreme,
               doc("$cond", array({doc(side, array({"$at", boundaries.clock.expression})), "$at", nullptr})));
  };
  std::ranges::move(boundaries.stages, std::back_inserter(inner));
  inner.push_back({"$replaceWith", doc("at", boundaries.final_values())});
  inner.push_back({"$unwind", "$at"});
  inner.push_back(
      {"$group",
       doc({{"_id", nullptr}, {"below", nearest("$lte", "$max")}, {"above", nearest("$gte", "$min")}})});
  return {
      boundaries.clock,
      doc("$concatArrays", array({fmt::format("${}.below", kNearest), fmt::format("${}.above", kNearest)})),
      {{"$lookup", bson::with(bson::with(lookup.body, "pipeline", pipeline_of(inner)), "as", kNearest)}}};
}

// For a stage whose expressions are not all over its input rows. It may use the clock only in steps.
void observe_steps(Value tree, const Motions& variables, ExpressionMotion& motion) {
  if (tree.is(bson::Type::string)) {
    const std::string_view name =
        tree.as_string().starts_with("$$") ? top_level(tree.as_string().substr(2)) : "";
    if (name == kInstantName || variables.contains(name)) motion.observe(motion.of(tree));
  }
  const bool is_closed = !any_field(tree, [](const bson::Field& field) {
    return field.value.as_string().starts_with('$') && field.value.as_string() != kInstant;
  });
  if (is_closed && makes_steps(tree.first_name(), tree.first()) && refers_to({"$set", tree}, kInstant)) {
    return motion.observe(motion.of(tree));
  }
  for (const auto& [name, child] : tree) {
    if (name != "$literal") observe_steps(child, variables, motion);
  }
}

}  // namespace

RowMotion::Found RowMotion::pass(const Stage& stage) {
  Found found;
  if (fields_.empty() && !mentions_clock(stage)) return found;
  ExpressionMotion motion(fields_, variables_, stage.label(), found);
  if (stage.name == "$match") {
    pass_query(stage, stage.body, {}, found);
  } else if (stage.name == "$unset") {
    for (const std::string& path : unset_paths(stage)) assign(path, {}, motion, fields_);
  } else if (assignments(stage).present()) {
    pass_projection(stage, motion, found);
  } else if (stage.name == "$lookup") {
    pass_lookup(stage, motion, found);
  } else if (one_of(stage.name, {"$sort", "$group", "$setWindowFields"})) {
    pass_keyed(stage, motion);
  } else {
    pass_other(stage, motion);
  }
  return found;
}

RowMotion::Found RowMotion::store() {
  Found found;
  ExpressionMotion motion(fields_, variables_, "", found);
  for (auto& [name, field] : fields_) field = motion.blurred(field);
  std::erase_if(fields_, [](const auto& field) { return !field.second.moves(); });
  return found;
}

RowMotion::Found RowMotion::finish() {
  Found found;
  ExpressionMotion motion(fields_, variables_, "", found);
  for (const auto& [path, field] : fields_) {
    motion.observe(field, fmt::format(". If `{}` is only compared, $unset it after that", path));
  }
  fields_.clear();
  return found;
}

std::set<std::string> RowMotion::moving_variables(const Stage& lookup) const {
  std::set<std::string> names{std::string(kInstantName)};
  for (const auto& [name, value] : lookup.body["let"]) {
    if (!is_steady({"$replaceWith", value})) names.emplace(name);
  }
  return names;
}

bool RowMotion::mentions_clock(const Stage& stage) const {
  return refers_to(stage, kInstant) || std::ranges::any_of(variables_, [&](const auto& variable) {
           return variable.second.moves() && refers_to(stage, "$$" + variable.first);
         });
}

bool RowMotion::is_steady(const Stage& stage) const {
  return !mentions_clock(stage) && std::ranges::none_of(fields_, [&](const auto& field) {
    return reads_field(stage, std::string(top_level(field.first)));
  });
}

// Whether the server tests the condition before one that moves.
bool RowMotion::can_guard(const Owned& condition, bool comes_first) const {
  return is_steady({"$match", condition}) && (comes_first || !find_operator(condition, {"$expr"}));
}

// Those of an $or or a $nor.
void RowMotion::pass_alternatives(const Stage& stage, Value queries, const std::vector<Owned>& filter,
                                  Found& found) const {
  const std::vector<Value> branches = bson::elements_of(queries);
  for (size_t i = 0; i < branches.size(); ++i) {
    if (is_steady({"$match", branches[i]})) continue;
    std::vector<Owned> narrower = filter;
    for (size_t other = 0; other < branches.size(); ++other) {
      if (can_guard(branches[other], other < i)) narrower.push_back(doc("$nor", array({branches[other]})));
    }
    pass_query(stage, branches[i], std::move(narrower), found);
  }
}

// `filter` has conditions that do not move, and without which the server would not get to this query.
void RowMotion::pass_query(const Stage& stage, Value query, std::vector<Owned> filter, Found& found) const {
  std::vector<Owned> moving;
  for (Owned& condition : conditions_of(query)) {
    if (can_guard(condition, moving.empty())) filter.push_back(condition);
    if (!is_steady({"$match", condition})) moving.push_back(std::move(condition));
  }
  for (const Owned& condition : moving) {
    const std::string_view name = condition.first_name();
    if (one_of(name, {"$or", "$nor"})) {
      pass_alternatives(stage, condition.first(), filter, found);
      continue;
    }
    const size_t first = found.size();
    ExpressionMotion motion(fields_, variables_, stage.label(), found);
    if (name.starts_with('$')) {
      motion.observe(name == "$expr" ? motion.of(condition.first()) : motion.of_field(kWhole));
    } else {
      observe_test(name, condition.first(), motion);
    }
    for (Boundaries& boundaries : std::span(found).subspan(filter.empty() ? found.size() : first)) {
      boundaries.stages = {{"$match", query_of(filter)}};
    }
  }
}

void RowMotion::pass_projection(const Stage& stage, ExpressionMotion& motion, Found& found) {
  const Value body = assignments(stage);
  if (!body.is(bson::Type::document) || body.first_name().starts_with('$')) {
    motion.observe(motion.of(body));
    return fields_.clear();
  }
  const bool keeps_others = one_of(stage.name, {"$set", "$addFields"}) || is_exclusion(stage);
  Motions fields = keeps_others ? fields_ : Motions();
  const auto keep = [&](std::string_view path) {
    for (const auto& [name, field] : fields_) {
      if (is_path_within(name, path)) fields.emplace(name, field);
      if (name != path && is_path_within(path, name)) assign(name, motion.blurred(field), motion, fields);
    }
  };
  if (stage.name == "$project") keep("_id");
  for (const auto& [path, expression] : flatten(body)) {
    if (stage.name == "$project" && (expression.is_number() || expression.is(bson::Type::boolean)) &&
        expression.is_truthy()) {
      keep(path);
      continue;
    }
    const Motion value = motion.of(expression);
    note_arrays_on(path, value, found);
    assign(path, value, motion, fields);
  }
  fields_ = std::move(fields);
}

void RowMotion::pass_lookup(const Stage& stage, ExpressionMotion& motion, Found& found) {
  if (const Value local = stage.body["localField"]; local.present()) {
    motion.observe(motion.of_field(local.as_string()));
  }
  RowMotion inner(variables_);
  for (const auto& [name, value] : stage.body["let"]) {
    inner.variables_.insert_or_assign(std::string(name), motion.of(value));
  }
  const std::vector<Stage> stages = inner_stages(stage);
  std::vector<Found> by_stage;
  by_stage.reserve(stages.size() + 1);
  for (const Stage& next : stages) by_stage.push_back(inner.pass(next));
  by_stage.push_back(inner.store());
  for (size_t i = 0; i < by_stage.size(); ++i) {
    for (Boundaries& boundaries : by_stage[i]) {
      found.push_back(of_whole_lookup(stage, std::span(stages).first(i), std::move(boundaries)));
    }
  }
  assign(stage.body["as"].as_string(), inner.fields_.empty() ? Motion{} : inner.fields_.begin()->second,
         motion, fields_);
}

void RowMotion::pass_keyed(const Stage& stage, ExpressionMotion& motion) {
  if (stage.name == "$sort") return observe_order(stage.body, motion);
  const bool is_group = stage.name == "$group";
  if (!is_group) observe_order(stage.body["sortBy"], motion);
  motion.observe(motion.of(stage.body[is_group ? "_id" : "partitionBy"]));
  const Value outputs = is_group ? Value(stage.body) : stage.body["output"];
  for (const auto& [name, call] : outputs) {
    for (const auto& [function, arguments] : is_group&& name == "_id" ? Value() : call) {
      observe_arguments(arguments, motion);
    }
  }
  if (is_group) return fields_.clear();
  for (const bson::Field& output : outputs) assign(output.name, {}, motion, fields_);
}

void RowMotion::pass_other(const Stage& stage, ExpressionMotion& motion) {
  for (const auto& [path, field] : fields_) {
    const std::string name(top_level(path));
    if (!keeps_field(stage, name) || reads_field(stage, name)) motion.observe(field);
  }
  observe_steps(stage.body, variables_, motion);
  std::erase_if(fields_, [&](const auto& field) { return !keeps_field(stage, top_level(field.first)); });
}

}  // namespace viewtide::plan

#include "plan/clock/row_drift.h"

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
void observe_test(std::string_view path, Value test, ExpressionDrift& drift) {
  const auto compare = [&](Value value) {
    drift.observe(drift.of(doc("$cmp", array({fmt::format("${}", path), bson::literal(value)}))));
  };
  if (!test.first_name().starts_with('$')) {
    return test.is(bson::Type::regex) ? drift.observe(drift.of_field(path)) : compare(test);
  }
  for (const auto& [name, operand] : test) {
    if (one_of(name, {"$eq", "$ne", "$gt", "$gte", "$lt", "$lte"}) && !operand.is_container()) {
      compare(operand);
    } else if (one_of(name, {"$in", "$nin"})) {
      for (const bson::Field& element : operand) observe_test(path, element.value, drift);
    } else {
      name == "$not" ? observe_test(path, operand, drift) : drift.observe(drift.of_field(path));
    }
  }
}

void observe_order(Value pattern, ExpressionDrift& drift) {
  for (const bson::Field& key : pattern) drift.observe(drift.of_field(key.name));
}

// Of an accumulator: an expression, or a document of them.
void observe_arguments(Value arguments, ExpressionDrift& drift) {
  if (!arguments.is(bson::Type::document) || arguments.first_name().starts_with('$'))
    return drift.observe(drift.of(arguments));
  observe_order(arguments["sortBy"], drift);
  for (const bson::Field& argument : arguments) drift.observe(drift.of(argument.value));
}

// The $lookup again, for the boundaries of all that it reads. Only the nearest on each side matter, since the
// row is evaluated again when the clock gets to one.
Boundaries of_whole_lookup(const Stage& lookup, std::vector<Stage> inner, Boundaries boundaries) {
  const auto nearest = [&](std::string_view side, std::string_view extreme) {
    return doc(extreme,
               doc("$cond", array({doc(side, array({"$at", boundaries.clock.expression})), "$at", nullptr})));
  };
  std::ranges::move(boundaries.stages, std::back_inserter(inner));
  inner.push_back({"$replaceWith", doc("at", boundaries.values)});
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
void observe_steps(Value tree, const Drifts& variables, ExpressionDrift& drift) {
  if (tree.is(bson::Type::string)) {
    const std::string_view name =
        tree.as_string().starts_with("$$") ? top_level(tree.as_string().substr(2)) : "";
    if (name == kInstantName || variables.contains(name)) drift.observe(drift.of(tree));
  }
  const bool is_closed = !any_field(tree, [](const bson::Field& field) {
    return field.value.as_string().starts_with('$') && field.value.as_string() != kInstant;
  });
  if (is_closed && makes_steps(tree.first_name(), tree.first()) && refers_to({"$set", tree}, kInstant)) {
    return drift.observe(drift.of(tree));
  }
  for (const auto& [name, child] : tree) {
    if (name != "$literal") observe_steps(child, variables, drift);
  }
}

}  // namespace

RowDrift::Found RowDrift::pass(const Stage& stage) {
  Found found;
  if (fields_.empty() && !mentions_clock(stage)) return found;
  ExpressionDrift drift(fields_, variables_, stage.label(), found);
  if (stage.name == "$match") {
    pass_query(stage, stage.body, {}, found);
  } else if (stage.name == "$unset") {
    for (const std::string& path : unset_paths(stage)) assign(path, {}, drift, fields_);
  } else if (assignments(stage).present()) {
    pass_projection(stage, drift);
  } else if (stage.name == "$lookup") {
    pass_lookup(stage, drift, found);
  } else if (one_of(stage.name, {"$sort", "$group", "$setWindowFields"})) {
    pass_keyed(stage, drift);
  } else {
    pass_other(stage, drift);
  }
  return found;
}

RowDrift::Found RowDrift::store() {
  Found found;
  ExpressionDrift drift(fields_, variables_, "", found);
  for (auto& [name, field] : fields_) field = drift.blurred(field);
  std::erase_if(fields_, [](const auto& field) { return !field.second.moves(); });
  return found;
}

RowDrift::Found RowDrift::finish() {
  Found found;
  ExpressionDrift drift(fields_, variables_, "", found);
  drift.observe(drift.of_field(kWhole));
  fields_.clear();
  return found;
}

std::set<std::string> RowDrift::drifting_variables(const Stage& lookup) const {
  std::set<std::string> names{std::string(kInstantName)};
  for (const auto& [name, value] : lookup.body["let"]) {
    if (!is_steady({"$replaceWith", value})) names.emplace(name);
  }
  return names;
}

bool RowDrift::mentions_clock(const Stage& stage) const {
  return refers_to(stage, kInstant) || std::ranges::any_of(variables_, [&](const auto& variable) {
           return variable.second.moves() && refers_to(stage, "$$" + variable.first);
         });
}

bool RowDrift::is_steady(const Stage& stage) const {
  return !mentions_clock(stage) &&
         std::ranges::none_of(fields_, [&](const auto& field) { return reads_field(stage, field.first); });
}

// `filter` has conditions that do not move, and without which the server would not get to this query.
void RowDrift::pass_query(const Stage& stage, Value query, std::vector<Owned> filter, Found& found) const {
  const auto guards = [&](const Owned& condition, bool comes_first) {
    return is_steady({"$match", condition}) && (comes_first || !find_operator(condition, {"$expr"}));
  };
  std::vector<Owned> moving;
  for (Owned& condition : conditions_of(query)) {
    if (guards(condition, moving.empty())) filter.push_back(condition);
    if (!is_steady({"$match", condition})) moving.push_back(std::move(condition));
  }
  for (const Owned& condition : moving) {
    const std::string_view name = condition.first_name();
    if (one_of(name, {"$or", "$nor"})) {
      const std::vector<Value> branches = bson::elements_of(condition.first());
      for (size_t i = 0; i < branches.size(); ++i) {
        if (is_steady({"$match", branches[i]})) continue;
        std::vector<Owned> narrower = filter;
        for (size_t other = 0; other < branches.size(); ++other) {
          if (guards(branches[other], other < i)) narrower.push_back(doc("$nor", array({branches[other]})));
        }
        pass_query(stage, branches[i], std::move(narrower), found);
      }
      continue;
    }
    const size_t first = found.size();
    ExpressionDrift drift(fields_, variables_, stage.label(), found);
    if (name.starts_with('$')) {
      drift.observe(name == "$expr" ? drift.of(condition.first()) : drift.of_field(kWhole));
    } else {
      observe_test(name, condition.first(), drift);
    }
    for (Boundaries& boundaries : std::span(found).subspan(filter.empty() ? found.size() : first)) {
      boundaries.stages = {{"$match", query_of(filter)}};
    }
  }
}

// A path may lead through an array, so only a top-level field is known to have the value that it was given.
void RowDrift::assign(std::string_view path, const Drift& value, ExpressionDrift& drift,
                      Drifts& fields) const {
  const std::string name(top_level(path));
  Drift result = name == path ? value : drift.blurred(value);
  if (name != path && !result.moves() && fields.contains(name)) result = drift.blurred(fields[name]);
  result.moves() ? static_cast<void>(fields.insert_or_assign(name, std::move(result)))
                 : static_cast<void>(fields.erase(name));
}

void RowDrift::pass_projection(const Stage& stage, ExpressionDrift& drift) {
  const Value body = assignments(stage);
  if (!body.is(bson::Type::document) || body.first_name().starts_with('$')) {
    drift.observe(drift.of(body));
    return fields_.clear();
  }
  const bool keeps_others = one_of(stage.name, {"$set", "$addFields"}) || is_exclusion(stage);
  Drifts fields = keeps_others ? fields_ : Drifts();
  if (stage.name == "$project") assign("_id", drift.of_field("_id"), drift, fields);
  for (const auto& [path, value] : flatten(body)) {
    const bool is_flag = stage.name == "$project" && (value.is_number() || value.is(bson::Type::boolean));
    assign(path, is_flag && value.is_truthy() ? drift.of_field(path) : drift.of(value), drift, fields);
  }
  fields_ = std::move(fields);
}

void RowDrift::pass_lookup(const Stage& stage, ExpressionDrift& drift, Found& found) {
  if (const Value local = stage.body["localField"]; local.present())
    drift.observe(drift.of_field(local.as_string()));
  RowDrift inner(variables_);
  for (const auto& [name, value] : stage.body["let"])
    inner.variables_.insert_or_assign(std::string(name), drift.of(value));
  std::vector<Stage> passed;
  const auto take = [&](Found more) {
    for (Boundaries& boundaries : more)
      found.push_back(of_whole_lookup(stage, passed, std::move(boundaries)));
  };
  for (Stage& next : inner_stages(stage)) {
    take(inner.pass(next));
    passed.push_back(std::move(next));
  }
  take(inner.store());
  assign(stage.body["as"].as_string(), inner.fields_.empty() ? Drift{} : inner.fields_.begin()->second, drift,
         fields_);
}

void RowDrift::pass_keyed(const Stage& stage, ExpressionDrift& drift) {
  if (stage.name == "$sort") return observe_order(stage.body, drift);
  const bool is_group = stage.name == "$group";
  if (!is_group) observe_order(stage.body["sortBy"], drift);
  drift.observe(drift.of(stage.body[is_group ? "_id" : "partitionBy"]));
  const Value outputs = is_group ? Value(stage.body) : stage.body["output"];
  for (const auto& [name, call] : outputs) {
    for (const auto& [function, arguments] : is_group&& name == "_id" ? Value() : call)
      observe_arguments(arguments, drift);
  }
  if (is_group) return fields_.clear();
  for (const bson::Field& output : outputs) assign(output.name, {}, drift, fields_);
}

void RowDrift::pass_other(const Stage& stage, ExpressionDrift& drift) {
  for (const auto& [name, field] : fields_) {
    if (!keeps_field(stage, name) || reads_field(stage, name)) drift.observe(field);
  }
  observe_steps(stage.body, variables_, drift);
  std::erase_if(fields_, [&](const auto& field) { return !keeps_field(stage, field.first); });
}

}  // namespace viewtide::plan

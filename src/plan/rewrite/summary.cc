#include "plan/rewrite/summary.h"

#include <fmt/format.h>

#include <algorithm>

#include "plan/analysis/paths_read.h"

namespace viewtide::plan {
namespace {

using bson::doc;
using bson::Owned;
using bson::Value;

bool is_empty_array(Value value) { return value.is(bson::Type::array) && value.empty(); }

Value lone_operand(Value operands) {
  return operands.is(bson::Type::array) && operands.count() == 1 ? operands.first() : operands;
}

// The summary is an array of one document, or of none if there is no match. So a test for emptiness holds as
// it is, and $sum, $avg, $min and $max give of it what they gave of the matches.
class Summary {
 public:
  explicit Summary(std::string field) : field_(std::move(field)) {}

  // Nothing if the stage reads the array in another way.
  std::optional<Owned> rewrite(const Stage& stage) {
    is_read_otherwise_ = false;
    Owned body = stage.body;
    if (stage.name == "$match") {
      body = query(stage.body);
    } else if (stage.name == "$group") {
      body = map_children(stage.body, [&](std::string_view name, Value call) {
        return name == "_id" ? expression(call) : operands_of(call);
      });
    } else if (one_of(stage.name, {"$set", "$addFields", "$project", "$replaceWith", "$replaceRoot"})) {
      const auto includes = [&](const Assignment& field) {
        return top_level(field.path) == field_ && (field.path != field_ || is_inclusion(stage, field.value));
      };
      if (!stage.name.starts_with("$replace") && std::ranges::any_of(flatten(stage.body), includes)) {
        return std::nullopt;
      }
      body = expression(stage.body);
    } else if (stage.name == "$lookup") {
      is_read_otherwise_ =
          top_level(stage.body["localField"].as_string()) == field_ || is_read_by(stage.body["let"]);
    } else if (!one_of(stage.name, {"$unset", "$limit", "$skip"})) {
      is_read_otherwise_ = !one_of(stage.name, {"$sort", "$unwind"}) || reads_field(stage, field_);
    }
    return is_read_otherwise_ ? std::nullopt : std::optional(body);
  }

  Owned group() const {
    bson::DocumentBuilder body;
    body.add("_id", nullptr);
    for (size_t i = 0; i < calls_.size(); ++i) body.add(fmt::format("of{}", i), calls_[i]);
    return body.finish();
  }

 private:
  static bool is_inclusion(const Stage& stage, Value value) {
    return stage.name == "$project" && (value.is_number() || value.is(bson::Type::boolean)) &&
           value.is_truthy();
  }

  bool is_read_by(Value tree) const { return overlaps(paths_read_by_expression(tree), field_); }

  bool is_array(Value operand) const {
    const Value choices = operand["$ifNull"];
    return field_path(choices.present() ? choices.first() : operand) == field_;
  }

  Owned summarized(std::string_view name, const Owned& argument) {
    const Owned call = doc(name, argument);
    if (!one_of(call, calls_)) calls_.push_back(call);
    return doc(name, fmt::format("${}.of{}", field_, std::ranges::find(calls_, call) - calls_.begin()));
  }

  Owned operands_of(Value tree) {
    return map_children(tree, [&](std::string_view name, Value child) -> Owned {
      if (name == "sortBy" && overlaps(paths_read_by_query(child), field_)) is_read_otherwise_ = true;
      return expression(child);
    });
  }

  Owned expression(Value tree) {
    const std::string_view name = tree.first_name();
    const Value operand = lone_operand(tree.first());
    if (name == "$size" && is_array(operand)) return summarized("$sum", 1);
    if (const auto path = field_path(operand);
        one_of(name, {"$sum", "$avg", "$min", "$max"}) && path && path->starts_with(field_ + '.')) {
      return summarized(name, "$" + path->substr(field_.size() + 1));
    }
    if (one_of(name, {"$eq", "$ne"}) && is_array(operand["0"]) && is_empty_array(operand["1"])) return tree;
    // These can name a field without a path.
    const bool is_opaque = name == "$getField" || operand["vars"]["CURRENT"].present();
    if (tree.is_container() && name != "$literal" && !is_opaque) return operands_of(tree);
    is_read_otherwise_ = is_read_otherwise_ || is_read_by(tree);
    return tree;
  }

  bool tests_emptiness(std::string_view path, Value test) const {
    if (path == field_ + ".0") return test.count() == 1 && test["$exists"].present();
    if (path != field_) return false;
    if (is_empty_array(test)) return true;
    for (const auto& [name, operand] : test) {
      const bool is_plain = (one_of(name, {"$eq", "$ne"}) && is_empty_array(operand)) || name == "$exists" ||
                            (name == "$size" && !operand.is_truthy()) ||
                            (name == "$not" && tests_emptiness(path, operand));
      if (!is_plain) return false;
    }
    return test.first_name().starts_with('$');
  }

  Owned query(Value conditions) {
    return map_children(conditions, [&](std::string_view name, Value test) -> Owned {
      if (name == "$expr") return expression(test);
      if (conditions.is(bson::Type::array) || one_of(name, {"$and", "$or", "$nor"})) return query(test);
      if (!tests_emptiness(name, test) && overlaps(paths_read_by_query(doc(name, test)), field_)) {
        is_read_otherwise_ = true;
      }
      return test;
    });
  }

  std::string field_;
  std::vector<Owned> calls_;
  bool is_read_otherwise_ = false;
};

}  // namespace

bool discards(const Stage& stage, const std::string& field) {
  if (one_of(stage.name, {"$group", "$replaceWith", "$replaceRoot"})) return true;
  if (stage.name == "$unset") return one_of(field, unset_paths(stage));
  if (!one_of(stage.name, {"$set", "$addFields", "$project"})) return false;
  if (const Value assigned = stage.body[field]; assigned.present()) {
    return !assigned.is(bson::Type::document) || assigned.first_name().starts_with('$');
  }
  return stage.name == "$project" && !is_exclusion(stage) &&
         !any_field(stage.body, [&](const bson::Field& named) { return is_path_within(named.name, field); });
}

std::optional<Stage> summarize_matches(const Stage& lookup, std::span<Stage> rest) {
  const std::string field(lookup.body["as"].as_string());
  if (field != top_level(field)) return std::nullopt;
  Summary summary(field);
  std::vector<Owned> bodies;
  for (const Stage& stage : rest) {
    const auto body =
        stage.body.present() ? summary.rewrite(stage) : Owned();  // the start of a facet has none
    if (!body) return std::nullopt;
    bodies.push_back(*body);
    if (!stage.body.present() || passes_documents_through(stage) || keeps_field(stage, field)) continue;
    if (!discards(stage, field)) return std::nullopt;
    for (size_t i = 0; i < bodies.size(); ++i) rest[i].body = bodies[i];
    return Stage{"$group", summary.group(), lookup.position, lookup.label()};
  }
  return std::nullopt;
}

}  // namespace viewtide::plan

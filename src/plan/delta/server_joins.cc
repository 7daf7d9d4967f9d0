#include "plan/delta/server_joins.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "bson/builder.h"
#include "plan/analysis/lineage.h"
#include "plan/analysis/variables.h"
#include "plan/delta/obstacles.h"
#include "plan/rewrite/exact_order.h"
#include "plan/rewrite/simplify.h"

namespace viewtide::plan {
namespace {

using bson::doc;
using bson::Owned;
using bson::Value;
using Stages = std::vector<Stage>;

// The joined documents' side of the equalities, or the rows' side.
struct Operands {
  bson::ArrayBuilder exact;
  Owned any;

  std::vector<Owned> range;

  Owned finish() {
    return doc({{"exact", exact.count() == 0 ? Owned() : exact.finish()},
                {"any", any},
                {"range", range.empty() ? Owned() : bson::array_of(range)}});
  }
};

// A query follows a number in a path into an array, and sees where a path ends short. An expression does
// neither.
std::pair<Owned, std::string> split_at_top(std::string_view path) {
  const std::string_view top = top_level(path);
  return {fmt::format("${}", top), std::string(path.substr(std::min(path.size(), top.size() + 1)))};
}

class LookupPlanner {
 public:
  LookupPlanner(const Stage& lookup, const std::set<std::string>& moving, const Catalog& catalog)
      : lookup_(lookup), moving_(moving), catalog_(catalog), inner_(inner_stages(lookup)) {}

  std::vector<ServerJoinPlan> plan() {
    const Catalog::Resolved from = catalog_.resolve_joined(lookup_);
    Stages side = simplify(from.stages, catalog_);
    // The server breaks a view's ties in its own way, so our copy of its rows would prove nothing.
    if (leaves_an_order_open(side, catalog_) || find_obstacle(side, catalog_)) {
      return dirtying_every_row(catalog_.inputs_joined_by({&lookup_, 1}));
    }
    ServerJoinPlan plan{.join = {.input = from.input}};
    if (lookup_.name == "$graphLookup") return plan_graph(std::move(plan), std::move(side));
    take_fields(plan.join);
    std::span<const Stage> rest = inner_;
    for (; !rest.empty() && can_precede_key(side, rest.front()); rest = rest.subspan(1)) {
      side.push_back(rest.front());
    }
    for (; !rest.empty() && rest.front().name == "$match"; rest = rest.subspan(1)) {
      for (const Owned& condition : conditions_of(rest.front().body)) {
        take_expression(condition["$expr"], plan.join);
      }
    }

    plan.probe = local_.finish();
    plan.key = foreign_.finish();
    plan.join.dirties_every_row = plan.key.empty();
    plan.sides.push_back(side);
    std::vector<ServerJoinPlan> plans;
    if (!follow_inner_joins(rest, side, plan)) plans = dirtying_every_row(catalog_.inputs_joined_by(rest));
    plans.push_back(std::move(plan));
    return plans;
  }

  static std::vector<ServerJoinPlan> dirtying_every_row(const std::vector<size_t>& inputs) {
    std::vector<ServerJoinPlan> plans;
    plans.reserve(inputs.size());
    for (const size_t input : inputs) {
      plans.push_back(
          {.join = {.dirties_every_row = true, .input = input}, .probe = doc(), .key = doc(), .sides = {{}}});
    }
    return plans;
  }

 private:
  // A side has to hold every document that a row could meet at any time, so the clock counts as a variable.
  bool is_correlated(const Stage& stage) const {
    return plan::is_correlated(stage.document(), lookup_.body["let"]) || moves(stage.document());
  }

  bool moves(Value tree) const {
    return std::ranges::any_of(moving_, [&](const std::string& name) { return uses_variable(tree, name); });
  }

  // `foreignField` is matched before the inner pipeline, so what comes between must leave it alone.
  bool can_precede_key(Stages side, const Stage& stage) const {
    const Value foreign = lookup_.body["foreignField"];
    if (is_correlated(stage)) return false;
    if (foreign.present()) {
      return is_per_document(stage) && keeps_field(stage, top_level(foreign.as_string()));
    }
    side.push_back(stage);
    return !find_obstacle(side, catalog_);
  }

  void take_fields(ServerJoin& join) {
    const std::string_view local = lookup_.body["localField"].as_string();
    if (local.empty()) return;
    local_.any = fmt::format("${}", local);
    if (has_position(local)) std::tie(local_.any, join.local_path) = split_at_top(local);
    std::tie(foreign_.any, join.foreign_path) = split_at_top(lookup_.body["foreignField"].as_string());
  }

  // A search asks for the documents that connect to its start, and to each document that it reaches.
  std::vector<ServerJoinPlan> plan_graph(ServerJoinPlan plan, Stages side) {
    const std::string_view from = lookup_.body["connectFromField"].as_string();
    if (has_position(from) || moves(lookup_.body["startWith"])) {
      return dirtying_every_row(catalog_.inputs_joined_by({&lookup_, 1}));
    }
    std::tie(foreign_.any, plan.join.foreign_path) = split_at_top(lookup_.body["connectToField"].as_string());
    plan.key = foreign_.finish();
    plan.probe = doc("any", lookup_.body["startWith"]);
    plan.probe_after = doc("any", fmt::format("${}.{}", lookup_.body["as"].as_string(), from));
    plan.sides.push_back(std::move(side));
    return {std::move(plan)};
  }

  void take_expression(Value expression, ServerJoin& join) {
    const std::string_view name = expression.first_name();
    std::vector<Value> operands = bson::elements_of(expression.first());
    const bool is_range = one_of(name, {"$lt", "$lte", "$gt", "$gte"});
    if (!(is_range || one_of(name, {"$eq", "$in"})) || operands.size() != 2 || moves(expression)) return;
    const bool is_swapped = reads_document(operands[0]);
    if (is_swapped) std::swap(operands[0], operands[1]);
    if (reads_document(operands[0]) || !is_correlated({"$replaceWith", operands[0]}) ||
        !reads_document(operands[1]) || is_correlated({"$replaceWith", operands[1]})) {
      return;
    }
    if (is_range) {
      const Owned operand = over_row(operands[0]);
      if (!one_of(operand, local_.range)) local_.range.push_back(operand);
      foreign_.range.emplace_back(operands[1]);
      join.bounds.push_back(
          {static_cast<size_t>(std::ranges::find(local_.range, operand) - local_.range.begin()),
           name.starts_with("$lt") != is_swapped, !name.ends_with('e')});
    } else if (name == "$eq") {
      local_.exact.add(over_row(operands[0]));
      foreign_.exact.add(operands[1]);

    } else if (!local_.any.present()) {
      local_.any = over_row(operands[0]);
      foreign_.any = operands[1];
    }
  }

  // An expression over the `let` variables, as one over the row.
  Owned over_row(Value expression) const {
    const Value variables = lookup_.body["let"];
    const std::string_view text = expression.as_string();
    if (text.starts_with("$$") && variables[text.substr(2)].present()) return variables[text.substr(2)];
    return doc("$let", doc({{"vars", variables}, {"in", expression}}));
  }

  // Joins further down the inner pipeline are followed for each joined document, if that is all they depend
  // on.
  bool follow_inner_joins(std::span<const Stage> rest, Stages side, ServerJoinPlan& plan) const {
    while (!rest.empty() && catalog_.inputs_joined_by(rest.last(1)).empty()) {
      rest = rest.first(rest.size() - 1);
    }
    if (rest.empty()) return true;
    const auto key_fields = fields_of_expression(plan.key);
    for (const Stage& stage : rest) {
      // Without these there are only more documents.
      if (passes_documents_through(stage) && (stage.name != "$match" || is_correlated(stage))) continue;
      if (!key_fields || !is_per_document(stage) || is_correlated(stage) ||
          !std::ranges::all_of(*key_fields,
                               [&](const std::string& field) { return keeps_field(stage, field); })) {
        return false;
      }
      side.push_back(stage);
    }
    plan.sides.push_back(std::move(side));
    return true;
  }

  const Stage& lookup_;
  const std::set<std::string>& moving_;
  const Catalog& catalog_;
  Stages inner_;
  Operands local_;
  Operands foreign_;
};

}  // namespace

bool leaves_an_order_open(std::span<const Stage> stages, const Catalog& catalog) {
  for (; !stages.empty(); stages = stages.subspan(1)) {
    const Stage& stage = stages.front();
    if (needs_order(stages.first(1), Ending::unordered, catalog) ||
        (is_join(stage) && !hides_order_of_matches(stages)) ||
        leaves_an_order_open(stages_of(stage.body["pipeline"]), catalog)) {
      return true;
    }
  }
  return false;
}

std::vector<ServerJoinPlan> plan_server_join(const Stage& stage, const std::set<std::string>& moving,
                                             const Catalog& catalog) {
  if (!joined_name(stage).empty()) {
    return LookupPlanner(stage, moving, catalog).plan();
  }
  return LookupPlanner::dirtying_every_row(catalog.inputs_joined_by({&stage, 1}));
}

}  // namespace viewtide::plan

#include "plan/delta/step_builder.h"

#include <fmt/core.h>

#include "base/error.h"
#include "bson/builder.h"
#include "plan/analysis/lineage.h"
#include "plan/delta/branch.h"
#include "plan/delta/groups.h"
#include "plan/delta/joins.h"
#include "plan/rewrite/exact_order.h"
#include "plan/rewrite/hidden.h"

namespace viewtide::plan {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Value;
using Branches = std::vector<Branch>;
using Identity = Partitions::Identity;

Owned whole_row() { return doc("row", "$$ROOT"); }

// Only the fields that the stage reads, so that a change to another one dirties nothing.
Owned row_for(const Stage& group) {
  const auto fields = fields_read({&group, 1});
  if (!fields) return "$$ROOT";
  bson::DocumentBuilder row;
  for (const std::string& field : *fields) row.add(field, "$" + field);
  return row.finish();
}

class StepBuilder {
 public:
  StepBuilder(const Catalog& catalog, const Watermarks& watermarks)
      : catalog_(catalog), watermarks_(watermarks) {}

  Steps cut(std::span<const Stage> stages) {
    const Branches last = open(0, {stages.begin(), stages.end()}, {}, Ending::unordered);
    close(last, {"", Output{}}, whole_row());
    return std::move(steps_);
  }

 private:
  // Plans `stages` over an input, and returns the branches that give their result. `after` will follow them.
  Branches open(size_t input, std::vector<Stage> stages, std::span<const Stage> after, Ending ending) {
    constexpr int kMostInputs = 250;
    if (++opened_ > kMostInputs) throw UsageError(fmt::format("it joins more than {} times", kMostInputs));
    const size_t own = stages.size();
    stages.insert(stages.end(), after.begin(), after.end());
    Branches branches{Branch::over_input(input)};
    for (size_t i = 0; i < own; ++i) {
      const Stage& stage = stages[i];
      const std::span<Stage> rest = std::span(stages).subspan(i + 1);
      if (is_row_wise(stage)) {
        for (Branch& branch : branches) branch.add(stage);
      } else if (is_join(stage)) {
        add_join(branches, std::span(stages).subspan(i), ending);
      } else if (stage.name == "$sort") {
        if (needs_sort(rest, ending)) sort(branches, stage.body);
      } else if (stage.name == "$unionWith") {
        add_union(branches, stage, rest, ending);
      } else if (stage.name == "$skip" && i + 1 < own && rest.front().name == "$limit") {
        const Partitions::Limit limit{stage.body.as_int64(), stages[++i].body.as_int64()};
        add_limit(branches, stage.label() + " and " + stages[i].label(), limit,
                  needs_order(rest.subspan(1), ending));
      } else {
        add_keyed(branches, stage, rest.first(own - i - 1), needs_order(rest, ending));
      }
    }
    return branches;
  }

  static void sort(Branches& branches, Value pattern) {
    for (Branch& branch : branches) branch.sort_by(pattern, 0);
  }

  void add_union(Branches& branches, const Stage& stage, std::span<const Stage> rest, Ending ending) {
    const size_t earlier = branches.size();
    for (Branch& branch : open(catalog_.resolve_joined(stage).input, inner_stages(stage), rest, ending)) {
      branch.move_back(earlier);
      branches.push_back(std::move(branch));
    }
  }

  void add_join(Branches& branches, std::span<const Stage> from_join, Ending ending) {
    for (JoinPlan& plan : plan_join(from_join.front(), catalog_)) {
      const size_t first_step = steps_.steps.size();
      Branches sides;
      for (std::vector<Stage>& side : plan.sides) {
        for (Branch& branch : open(plan.join.input, std::move(side), {}, Ending::ordered)) {
          note_stamp(sides.emplace_back(std::move(branch)));
        }
      }
      const size_t join = close(sides, {from_join.front().label(), std::move(plan.join)},
                                bson::joined(plan.key, whole_row()));
      for (Step& step : std::span(steps_.steps).subspan(first_step)) {
        step.feeds_join = step.feeds_join.value_or(join);
      }
      for (Branch& branch : branches) branch.probe(join, plan.probe);
    }
    for (const Stage& stage : join_with_ties_broken(from_join, ending, catalog_)) {
      for (Branch& branch : branches) branch.add(stage);
    }
  }

  // A row may have missed a document whose delete the watermark did not show. If that comes back just as it
  // was, only its stamp tells, so the stamp is made its order, which a Join compares and does not otherwise
  // use.
  void note_stamp(Branch& side) const {
    if (!side.input() || side.rank() || !watermarks_[*side.input()]) return;
    side.sort_first_by(doc(watermarks_[*side.input()]->field, 1));
  }

  void add_limit(Branches& branches, const std::string& label, Partitions::Limit limit, bool keeps_order) {
    go_on_from(branches, {label, Partitions{.limit = limit, .keeps_order = keeps_order}}, whole_row());
  }

  void add_keyed(Branches& branches, const Stage& stage, std::span<Stage> rest, bool keeps_order) {
    if (stage.name == "$limit") {
      return add_limit(branches, stage.label(), {.most = stage.body.as_int64()}, keeps_order);
    }
    if (stage.name == "$skip") {
      return add_limit(branches, stage.label(), {.skip = stage.body.as_int64()}, keeps_order);
    }
    if (auto native = stage.name == "$group" ? plan_group(stage, rest) : std::nullopt) {
      return go_on_from(branches, {stage.label(), std::move(native->group)}, native->evaluated);
    }

    Partitions partitions{.identity = Identity::value, .keeps_order = keeps_order};
    Owned fields = whole_row();
    Owned identity = "$_id";
    if (stage.name == "$group") {
      partitions.identity = Identity::partition;
      fields = doc({{"key", folded_key(stage.body["_id"])}, {"row", row_for(stage)}});
    } else if (stage.name == "$setWindowFields") {
      partitions.identity = Identity::member;
      fields = doc({{"key", stage.body["partitionBy"]}, {"row", "$$ROOT"}});
      identity = hidden_value();
      if (!stage.body["sortBy"].empty()) sort(branches, stage.body["sortBy"]);
    } else if (stage.name != "$bucketAuto") {
      identity = stage.name == "$densify" ? dense_position(stage) : Owned(nullptr);
    }
    const Owned wrapped = doc("$replaceWith", doc({{"_id", identity}, {"row", concealing(Owned("$$ROOT"))}}));
    partitions.pipeline = bson::ArrayBuilder().add_all(over_numbered(stage, catalog_)).add(wrapped).finish();
    go_on_from(branches, {stage.label(), std::move(partitions)}, fields);
  }

  void go_on_from(Branches& branches, Operator op, Value fields) {
    branches = {Branch::over_operator(close(branches, std::move(op), fields))};
  }

  size_t close(const Branches& branches, Operator op, Value fields) {
    const size_t number = steps_.operators.size();
    const auto* partitions = std::get_if<Partitions>(&op.kind);
    const bool limits = partitions != nullptr && partitions->limit && partitions->limit->most < INT64_MAX;
    steps_.operators.push_back(std::move(op));
    for (size_t i = 0; i < branches.size(); ++i) {
      Step& step = steps_.steps.emplace_back(branches[i].finish(number, fields, fields == whole_row()));
      if (limits) step.sort_position = branches[i].sort_position();
      if (branches.size() > 1) {
        step.branch = {static_cast<uint16_t>(branches[i].rank().value_or(i)), static_cast<uint16_t>(i)};
      }
    }
    return number;
  }

  const Catalog& catalog_;
  const Watermarks& watermarks_;
  Steps steps_;
  int opened_ = 0;
};

}  // namespace

Steps cut_into_steps(std::span<const Stage> stages, const Catalog& catalog, const Watermarks& watermarks) {
  return StepBuilder(catalog, watermarks).cut(stages);
}

}  // namespace viewtide::plan

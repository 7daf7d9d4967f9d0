#include "plan/delta/step_builder.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "bson/builder.h"
#include "plan/delta/branch.h"
#include "plan/delta/groups.h"
#include "plan/delta/joins.h"
#include "plan/delta/recomputed.h"
#include "plan/delta/server_joins.h"
#include "plan/delta/shared_steps.h"
#include "plan/delta/steps_digest.h"
#include "plan/delta/windows.h"
#include "plan/rewrite/exact_order.h"
#include "plan/rewrite/per_binding.h"

namespace viewtide::plan {
namespace {

using bson::doc;
using bson::Owned;
using bson::Value;
using Branches = std::vector<Branch>;

// Marks the place in a list of stages where one of a $facet's pipelines begins.
constexpr std::string_view kFacetStart = "facet";

Owned whole_row() { return doc("row", "$$ROOT"); }

class StepBuilder {
 public:
  StepBuilder(const Catalog& catalog, const Watermarks& watermarks, JoinsRun joins)
      : catalog_(catalog), watermarks_(watermarks), joins_(joins) {}

  Steps cut(std::span<const Stage> stages) {
    Branches last = open(0, {stages.begin(), stages.end()}, {}, Ending::unordered);
    for (Branch& branch : last) probe(branch, branch.motion().finish());
    close(last, {"", Output{}}, whole_row());
    share_steps(steps_);
    steps_.digest = digest_of(steps_);
    return std::move(steps_);
  }

 private:
  // Plans `stages` over an input, and returns the branches that give their result. `after` will follow them.
  Branches open(size_t input, std::vector<Stage> stages, std::span<const Stage> after, Ending ending) {
    constexpr int kMostInputs = 250;
    if (++opened_ > kMostInputs) {
      throw UsageError(fmt::format("it has more than {} joins and facets", kMostInputs));
    }
    // The last $facet plans all that comes before it.
    const auto start = std::ranges::find(stages.rbegin(), stages.rend(), "$facet", &Stage::name).base();
    Branches branches = start == stages.begin() ? Branches{Branch::over_input(input)}
                                                : open_facets(input, {stages.begin(), start});
    return go_on(std::move(branches), {start, stages.end()}, after, ending);
  }

  Branches go_on(Branches branches, std::vector<Stage> stages, std::span<const Stage> after, Ending ending) {
    const size_t own = stages.size();
    stages.insert(stages.end(), after.begin(), after.end());
    for (size_t i = 0; i < own; ++i) {
      const Stage& stage = stages[i];
      const std::span<Stage> rest = std::span(stages).subspan(i + 1);
      if (is_row_wise(stage)) {
        add(branches, stage);
      } else if (is_join(stage)) {
        i += add_join(branches, std::span(stages).subspan(i), own - i, ending) - 1;
      } else if (stage.name == "$sort") {
        if (needs_sort(rest, ending, catalog_)) sort(pass(branches, stage), stage.body);
      } else if (stage.name == "$unionWith") {
        add_union(branches, stage, rest, ending);
      } else if (stage.name == kFacetStart) {
        for (Branch& branch : branches) branch.start_facet(stage.label());
      } else if (stage.name == "$skip" && i + 1 < own && rest.front().name == "$limit") {
        const Partitions::Limit limit{stage.body.as_int64(), stages[++i].body.as_int64()};
        add_slice(branches, {stage.label() + " and " + stages[i].label(),
                             Partitions{.limit = limit,
                                        .keeps_order = needs_order(rest.subspan(1), ending, catalog_)}});
      } else {
        add_keyed(branches, stage, rest.first(own - i - 1), needs_order(rest, ending, catalog_));
      }
    }
    return branches;
  }

  // `stages` end with the $facet.
  Branches open_facets(size_t input, std::span<const Stage> stages) {
    const Stage& facet = stages.back();
    const std::span<const Stage> shared = stages.first(stages.size() - 1);
    const size_t first_step = steps_.steps.size();
    const bool is_sorted = std::ranges::count(shared, "$sort", &Stage::name) > 0;
    Facets facets;
    Branches all;
    for (const bson::Field& named : facet.body) {
      std::vector<Stage> pipeline(shared.begin(), shared.end());
      const std::vector<Stage> own = facet_stages(facet, named.name);
      // The shared order breaks the ties of a facet's own, so it has to become the order of origins.
      if (is_sorted && !needs_sort(own, Ending::ordered, catalog_) &&
          needs_order(own, Ending::ordered, catalog_)) {
        pipeline.push_back({"$skip", 0, 0, facet.label()});
      }
      pipeline.push_back({std::string(kFacetStart), {}, 0, facet_label(facet, named.name)});
      pipeline.insert(pipeline.end(), own.begin(), own.end());
      const size_t earlier = all.size();
      for (Branch& branch : open(input, std::move(pipeline), {}, Ending::ordered)) {
        branch.move_back(earlier);
        probe(branch, branch.motion().finish());
        all.push_back(std::move(branch));
        facets.facet_of_branch.push_back(static_cast<int32_t>(facets.names.size()));
      }
      facets.names.emplace_back(named.name);
    }
    const size_t op = close(all, {facet.label(), std::move(facets)}, whole_row());
    for (Step& step : std::span(steps_.steps).subspan(first_step)) step.feeds_facets = op;
    return {Branch::over_operator(op)};
  }

  // Returns whether there were any.
  bool probe(Branch& branch, const RowMotion::Found& found) {
    constexpr size_t kMostClocks = 1000;
    for (const Boundaries& boundaries : found) {
      if (!one_of(boundaries.clock, steps_.clocks)) steps_.clocks.push_back(boundaries.clock);
      if (steps_.clocks.size() > kMostClocks) throw UsageError("it compares with over 1000 values of $$NOW");
      branch.probe_clock(std::ranges::find(steps_.clocks, boundaries.clock) - steps_.clocks.begin(),
                         boundaries);
    }
    return !found.empty();
  }

  // For a stage that an operator stands for.
  Branches& pass(Branches& branches, const Stage& stage) {
    for (Branch& branch : branches) probe(branch, branch.motion().pass(stage));
    return branches;
  }

  void add(Branches& branches, const Stage& stage) {
    for (Branch& branch : pass(branches, stage)) branch.add(stage);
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

  // Returns how many stages it has dealt with.
  size_t add_join(Branches& branches, std::span<Stage> from_join, size_t own, Ending ending) {
    std::vector<Owned> sorted_by(branches.size());
    std::ranges::transform(branches, sorted_by.begin(), &Branch::sorted_by);
    const auto plan =
        can_store(branches, from_join) ? plan_join(from_join, own, sorted_by, catalog_) : std::nullopt;
    if (!plan) {
      add_server_join(branches, from_join, ending);
      return 1;
    }
    for (Branch& branch : branches) branch = store_join(std::move(branch), from_join.front(), *plan);
    return plan->takes_unwind ? 2 : 1;
  }

  bool can_store(const Branches& branches, std::span<const Stage> from_join) const {
    // A copy would keep for good a document whose delete nothing shows.
    const auto misses_deletes = [&](size_t input) {
      return watermarks_[input] && !watermarks_[input]->sees_deletes();
    };
    return joins_ == JoinsRun::stored && !is_in_server_join_ &&
           std::ranges::none_of(catalog_.inputs_joined_by(from_join.first(1)), misses_deletes) &&
           std::ranges::all_of(branches,
                               [&](const Branch& branch) { return branch.can_be_stored_before(from_join); });
  }

  Branch store_join(Branch rows, const Stage& lookup, const JoinPlan& plan) {
    for (const Stage& stage : plan.left_stages) rows.add(stage);
    const size_t left = close({rows.unsorted()}, {lookup.label(), plan.left}, plan.left_fields);
    const size_t root = steps_.steps.back().root;
    const Join attaching{.left = left,
                         .gives = plan.gives,
                         .as = std::string(lookup.body["as"].as_string()),
                         .is_uncorrelated = plan.is_uncorrelated};

    const size_t first_step = steps_.steps.size();
    const bool was_per_binding = std::exchange(is_per_binding_, false);
    Join by_key = plan.left.makes_bindings ? Join{.left = left, .gives = Join::Gives::matches} : attaching;
    by_key.key = plan.right_key;
    size_t join = close(open(plan.input, plan.right_stages, plan.per_binding, Ending::ordered),
                        {lookup.label(), by_key}, plan.right_fields);
    const size_t first_per_binding = steps_.steps.size();
    if (plan.left.makes_bindings) {
      is_per_binding_ = true;
      join = close(go_on({Branch::over_operator(join)}, plan.per_binding, {}, Ending::ordered),
                   {lookup.label(), attaching}, whole_row());
    }
    is_per_binding_ = was_per_binding;
    for (size_t step = first_step; step < steps_.steps.size(); ++step) {
      std::optional<Step::Side>& side = steps_.steps[step].side;
      if (!side) side = {join, step < first_per_binding ? plan.met_by : Step::Side::MetBy::binding};
    }
    return Branch::over_join(join, rows, root);
  }

  void add_server_join(Branches& branches, std::span<const Stage> from_join, Ending ending) {
    const bool was_in_server_join = std::exchange(is_in_server_join_, true);
    const bool was_per_binding = std::exchange(is_per_binding_, false);
    if (!was_in_server_join) steps_.server_joins.push_back(from_join.front());
    std::vector<std::pair<size_t, Owned>> probes_after;
    std::set<std::string> moving;
    for (Branch& branch : branches) moving.merge(branch.motion().moving_variables(from_join.front()));
    for (ServerJoinPlan& plan : plan_server_join(from_join.front(), moving, catalog_)) {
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
        step.feeds_server_join = step.feeds_server_join.value_or(join);
      }
      for (Branch& branch : branches) branch.probe(join, plan.probe);
      if (plan.probe_after.present()) probes_after.emplace_back(join, plan.probe_after);
    }
    is_in_server_join_ = was_in_server_join;
    is_per_binding_ = was_per_binding;
    for (const Stage& stage : join_with_ties_broken(from_join, ending, catalog_)) add(branches, stage);
    for (const auto& [join, probe] : probes_after) {
      for (Branch& branch : branches) branch.probe(join, probe);
    }
  }

  // A row may have missed a document whose delete the watermark did not show. If that comes back just as it
  // was, only its stamp tells, so the stamp is made its order, which a ServerJoin compares and does not
  // otherwise use.
  void note_stamp(Branch& side) const {
    if (!side.input() || side.rank() || !watermarks_[*side.input()]) return;
    side.sort_first_by(doc(watermarks_[*side.input()]->field, 1));
  }

  void add_slice(Branches& branches, Operator op) {
    go_on_from(store(branches), std::move(op),
               bson::with(whole_row(), "key", is_per_binding_ ? binding_partition() : Owned()));
  }

  void add_keyed(Branches& branches, const Stage& stage, std::span<Stage> rest, bool keeps_order) {
    if (stage.name == "$limit") {
      return add_slice(branches, {stage.label(), Partitions{.limit = {{.most = stage.body.as_int64()}},
                                                            .keeps_order = keeps_order}});
    }
    if (stage.name == "$skip") {
      return add_slice(branches, {stage.label(), Skip{stage.body.as_int64(), keeps_order}});
    }
    if (auto native = stage.name == "$group" ? plan_group(stage, rest, catalog_) : std::nullopt) {
      return go_on_from(pass(branches, stage), {stage.label(), std::move(native->group)}, native->evaluated);
    }
    add_recomputed(branches, stage, keeps_order);
  }

  void add_recomputed(Branches& branches, const Stage& stage, bool keeps_order) {
    auto [partitions, fields] = plan_partitions(stage, catalog_);
    partitions.keeps_order = keeps_order;
    if (!stage.body["sortBy"].empty() && stage.name == "$setWindowFields") {
      sort(branches, stage.body["sortBy"]);
    }
    // It is recomputed at a later instant than its rows were stored at, so it must not mix the two.
    if (refers_to(stage, kInstant)) store(branches);
    for (Branch& branch : branches) {
      if (probe(branch, branch.motion().pass(stage))) fields = bson::with(fields, "instant", kInstant);
    }
    auto window =
        fields["instant"].present() || is_in_server_join_ ? std::nullopt : plan_window(stage, catalog_);
    if (!window) return go_on_from(store(branches), {stage.label(), std::move(partitions)}, fields);
    window->keeps_order = keeps_order;
    go_on_from(store(branches), {stage.label(), std::move(*window)}, fields);
  }

  Branches& store(Branches& branches) {
    for (Branch& branch : branches) probe(branch, branch.motion().store());
    return branches;
  }

  void go_on_from(Branches& branches, Operator op, Value fields) {
    Branch next = Branch::over_operator(close(branches, std::move(op), fields));
    for (Branch& branch : branches) next.motion().unite(branch.motion());
    branches = {std::move(next)};
  }

  size_t close(const Branches& branches, Operator op, Value fields) {
    const size_t number = steps_.operators.size();
    const auto* partitions = std::get_if<Partitions>(&op.kind);
    const bool limits = partitions != nullptr && partitions->limit;
    steps_.operators.push_back(std::move(op));
    for (size_t i = 0; i < branches.size(); ++i) {
      Step& step = steps_.steps.emplace_back(
          branches[i].finish(steps_.steps.size(), number, fields, fields == whole_row()));
      if (!step.facet.empty()) steps_.steps[step.root].facet = step.facet;
      if (limits) step.sort_position = branches[i].sort_position();
      if (branches.size() > 1) {
        step.branch = {static_cast<uint16_t>(branches[i].rank().value_or(i)), static_cast<uint16_t>(i)};
      }
    }
    return number;
  }

  const Catalog& catalog_;
  const Watermarks& watermarks_;
  JoinsRun joins_;
  bool is_in_server_join_ = false;  // the stages at hand are those of a side
  bool is_per_binding_ = false;     // the stages at hand are those of JoinPlan::per_binding
  Steps steps_;
  int opened_ = 0;
};

}  // namespace

Steps cut_into_steps(std::span<const Stage> stages, const Catalog& catalog, const Watermarks& watermarks,
                     JoinsRun joins) {
  return StepBuilder(catalog, watermarks, joins).cut(stages);
}

}  // namespace viewtide::plan

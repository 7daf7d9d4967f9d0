#include "plan/delta/joins.h"

#include <fmt/format.h>

#include <algorithm>

#include "plan/analysis/field_order.h"
#include "plan/analysis/lineage.h"
#include "plan/analysis/paths_read.h"
#include "plan/analysis/split_lookup.h"
#include "plan/analysis/variables.h"
#include "plan/delta/obstacles.h"
#include "plan/delta/server_joins.h"
#include "plan/rewrite/hidden.h"
#include "plan/rewrite/per_binding.h"
#include "plan/rewrite/simplify.h"
#include "plan/rewrite/summary.h"

namespace viewtide::plan {
namespace {

using bson::doc;
using bson::Owned;
using bson::Value;

void append(std::vector<Stage>& stages, std::span<const Stage> more) {
  stages.insert(stages.end(), more.begin(), more.end());
}

// The server stops at the limit, and so never meets what the rows after it would fail on.
bool runs_into_limit(std::span<const Stage> from_join) {
  const auto next = std::ranges::find_if(
      from_join, [](const Stage& stage) { return stage.body.present() && !is_per_document(stage); });
  return next != from_join.end() && next->scope() == Scope::limit;
}

class JoinPlanner {
 public:
  JoinPlanner(std::span<Stage> from_join, size_t own, SplitLookup split, const Catalog& catalog)
      : from_join_(from_join), own_(own), split_(std::move(split)), catalog_(catalog) {}

  JoinPlan plan(std::span<const Stage> view, std::span<const Owned> sorted_by) {
    take_unwind_or_summarize();
    plan_right(view);
    plan_left(sorted_by);
    return std::move(plan_);
  }

 private:
  const Stage& lookup() const { return from_join_.front(); }
  Value let() const { return lookup().body["let"]; }
  Stage part(std::string name, Owned body) const {
    return {std::move(name), std::move(body), lookup().position, lookup().label()};
  }

  void take_unwind_or_summarize() {
    if (own_ > 1 && hides_order_of_matches(from_join_)) {
      plan_.takes_unwind = !from_join_[1].body["preserveNullAndEmptyArrays"].is_truthy();
      plan_.gives = plan_.takes_unwind ? Join::Gives::pairs : Join::Gives::pairs_or_alone;
    } else if (const auto summary = summarize_matches(lookup(), from_join_.subspan(1, own_ - 1))) {
      (split_.has_key() || !split_.after_key.empty() ? split_.after_key : split_.before_key)
          .push_back(*summary);
    }
  }

  // Adds a stage that leaves out the top-level fields that are not among `needed`.
  void prune(std::vector<Stage>& stages, const Paths& needed) const {
    if (needed.contains(kWhole)) return;
    Owned fields = doc("_id", 1);
    for (const std::string& field : top_levels_of(needed)) {
      if (field.starts_with('$')) return;
      fields = bson::with(fields, field, 1);
    }
    stages.push_back(part("$project", fields));
  }

  void plan_right(std::span<const Stage> view) {
    plan_.input = catalog_.resolve_joined(lookup()).input;
    if (split_.meets_every_document && (view.empty() || !split_.has_key())) {
      plan_.met_by = Step::Side::MetBy::every_row;
    }
    plan_.right_key = split_.foreign.key;
    plan_.is_uncorrelated = !split_.has_key();
    append(plan_.right_stages, view);
    append(plan_.right_stages, split_.before_key);
    std::vector<Stage>& after = split_.after_key;
    plan_.left.makes_bindings = !std::ranges::all_of(
        after, [&](const Stage& stage) { return never_fails(stage) && !is_correlated(stage.body, let()); });
    const bool keys_first = !plan_.left.makes_bindings && !after.empty();
    Owned key = split_.foreign.expression();
    Paths needed = relative_to(paths_needed_by(from_join_.subspan(1), {kWhole}, catalog_),
                               lookup().body["as"].as_string());

    if (plan_.left.makes_bindings) {
      prune(after, needed);
      plan_.per_binding = per_binding(after, let());
      needed = paths_needed_by(after, {kWhole}, catalog_);
    }
    if (keys_first) {
      // These stages cannot fail, so they may as well run for documents that no row meets.
      prune(after, needed);
      plan_.right_stages.push_back(part("$set", set_hidden(key, kBindingField).first()));
      append(plan_.right_stages, per_binding(after, {}));
      key = fmt::format("${}", kBindingField);
    } else {
      needed.merge(paths_read_by_expression(key));
      prune(plan_.right_stages, needed);
    }
    plan_.right_fields = doc({{"key", key}, {"row", "$$ROOT"}});
  }

  // The server applies a later filter as early as it can, so a document that fails it meets no error.
  void copy_later_filters() {
    for (size_t i = 1; i < from_join_.size() && is_per_document(from_join_[i]); ++i) {
      if (from_join_[i].name != "$match") continue;
      for (const Owned& condition : conditions_of(from_join_[i].body)) {
        const auto is_kept = [&](const std::string& field) {
          return field != kWhole && std::ranges::all_of(from_join_.first(i), [&](const Stage& stage) {
                   return keeps_field(stage, field);
                 });
        };
        Stage filter = part("$match", condition);
        if (never_fails(filter) && !refers_to(filter, kInstant) &&
            std::ranges::all_of(top_levels_of(paths_read_by_query(condition)), is_kept)) {
          plan_.left_stages.push_back(std::move(filter));
        }
      }
    }
  }

  void plan_left(std::span<const Owned> sorted_by) {
    copy_later_filters();
    Paths needed = paths_needed_by(from_join_, {kWhole}, catalog_);
    for (const Owned& pattern : sorted_by) needed.merge(paths_read_by_query(pattern));
    prune(plan_.left_stages, needed);

    Owned key = split_.local.expression();
    bson::DocumentBuilder used;
    for (const bson::Field& variable : let()) {
      if (uses_variable(pipeline_of(split_.after_key), variable.name)) {
        used.add(variable.name, fmt::format("$${}", variable.name));
      }
    }
    if (const Owned vars = used.finish(); !vars.empty()) key = bson::with(key, "vars", vars);
    if (!let().empty()) key = doc("$let", doc({{"vars", let()}, {"in", key}}));
    plan_.left.key = split_.local.key;
    plan_.left_fields = doc({{"key", key}, {"row", "$$ROOT"}});
  }

  std::span<Stage> from_join_;
  size_t own_;
  SplitLookup split_;
  const Catalog& catalog_;
  JoinPlan plan_;
};

}  // namespace

std::optional<JoinPlan> plan_join(std::span<Stage> from_join, size_t own, std::span<const Owned> sorted_by,
                                  const Catalog& catalog) {
  const Stage& lookup = from_join.front();
  auto split = split_lookup(lookup);
  if (!split || runs_into_limit(from_join) || refills_a_position(split->before_key, split->after_key)) {
    return std::nullopt;
  }

  // The server decides the order within a MongoDB view that could not be expanded. Its rows come by _id.
  std::vector<Stage> view = simplify(catalog.resolve_joined(lookup).stages, catalog);
  if (leaves_an_order_open(view, catalog) || std::ranges::count(view, "$sort", &Stage::name) > 0 ||
      uses_variable(pipeline_of(view), "NOW")) {
    return std::nullopt;
  }
  if (!view.empty()) view.push_back({"$sort", doc("_id", 1), lookup.position, lookup.label()});

  std::vector<Stage> joined = view;
  append(joined, inner_stages(lookup));
  if (find_obstacle(joined, catalog)) return std::nullopt;
  return JoinPlanner(from_join, own, std::move(*split), catalog).plan(view, sorted_by);
}

}  // namespace viewtide::plan

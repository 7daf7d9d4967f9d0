#include "plan/delta/branch.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "plan/analysis/field_order.h"
#include "plan/analysis/lineage.h"
#include "plan/rewrite/trace.h"

namespace viewtide::plan {
namespace {

// Anything but a plain path might fail on a row that a filter was keeping from it.
bool can_fail(bson::Value probe) {
  return any_field(probe, [](const bson::Field& field) { return field.name.starts_with('$'); });
}

}  // namespace

Branch Branch::over_join(size_t join, const Branch& left, size_t root) {
  Branch next({.upstream = join, .sort_by = left.step_.sort_by});
  next.rank_ = left.rank_;
  next.root_ = root;
  return next;
}

Branch Branch::unsorted() const {
  Branch branch = *this;
  branch.step_.sort_by = {};
  return branch;
}

bool Branch::can_be_stored_before(std::span<const Stage> from_join) const {
  const auto keeps = [&](const Stage& later) { return keeps_sorted_fields(later, step_.sort_by); };
  return motion_.is_still() && keeps(from_join.front()) &&
         std::ranges::all_of(std::span(stages_).subspan(sorted_after_), keeps) &&
         !refills_a_position(stages_, from_join);
}

void Branch::sort_by(bson::Value pattern, size_t rank) {
  step_.sort_by = pattern;
  sorted_after_ = stages_.size();
  rank_ = rank;
}

void Branch::probe(size_t join, bson::Value probe) {
  probes_.push_back({std::to_string(join), stages_.size(), {.values = probe}});
}

void Branch::probe_clock(size_t clock, const Boundaries& boundaries) {
  probes_.push_back({"t" + std::to_string(clock), stages_.size(), boundaries});
}

// Earlier joins are costly to repeat, so those that a probe does not depend on are left out, along with their
// filters.
size_t Branch::stages_needed_by(const Probe& probe) const {
  const auto fields = fields_of_expression(probe.probed.values);
  size_t count = probe.after;
  for (; fields && probe.probed.stages.empty() && count > probes_.front().after; --count) {
    const Stage& last = stages_[count - 1];
    const bool filters = last.name == "$match" || last.name == "$unwind";
    if ((filters && can_fail(probe.probed.values)) ||
        !std::ranges::all_of(*fields, [&](const std::string& field) { return keeps_field(last, field); })) {
      break;
    }
  }
  return count;
}

bson::Owned Branch::traced(size_t count, bson::Value fields, bool sorted, std::span<const Stage> more) const {
  Trace trace(step_.input ? Trace::Start::in_id : Trace::Start::in_origin_field);
  for (size_t i = 0; i <= count; ++i) {
    if (sorted && i == sorted_after_) trace.note_order(step_.sort_by);
    if (i < count) trace.add(stages_[i]);
  }
  for (const Stage& stage : more) trace.add(stage);
  return trace.finish_with(fields);
}

// Probes that come after the same stages share a query.
std::vector<bson::Owned> Branch::probe_pipelines() const {
  struct Query {
    std::span<const Stage> stages;
    std::map<std::string, std::vector<bson::Owned>> probes;
  };
  std::map<std::pair<size_t, std::string>, Query> queries;
  for (const Probe& probe : probes_) {
    Query& query = queries[{stages_needed_by(probe), std::string(pipeline_of(probe.probed.stages).bytes())}];
    query.stages = probe.probed.stages;
    const bson::Owned values = probe.probed.final_values();
    if (auto& known = query.probes[probe.name]; !one_of(values, known)) known.push_back(values);
  }
  std::vector<bson::Owned> pipelines;
  for (const auto& [start, query] : queries) {
    bson::DocumentBuilder fields;
    for (const auto& [name, probes] : query.probes) {
      // In $replaceWith, an empty document has to be a literal.
      const bson::Owned first = probes.front().empty() ? bson::literal(probes.front()) : probes.front();
      fields.add(name, probes.size() == 1 ? first : bson::doc("$concatArrays", bson::array_of(probes)));
    }
    pipelines.push_back(traced(start.first, fields.finish(), false, query.stages));
  }
  return pipelines;
}

bson::Owned Branch::sort_position() const {
  if (sorted_after_ == stages_.size()) return {};
  return traced(sorted_after_, {}, step_.sort_by.present());
}

Step Branch::finish(size_t number, size_t op, bson::Value fields, bool as_they_are) const {
  Step step = step_;
  step.op = op;
  step.root = root_.value_or(number);
  for (const Stage& stage : stages_) {
    if (step.stages.empty() || step.stages.back() != stage.label()) step.stages.push_back(stage.label());
  }
  if (step.input || !stages_.empty() || step.sort_by.present() || !as_they_are) {
    step.pipeline = traced(stages_.size(), fields, step.sort_by.present());
  }
  step.probes = probe_pipelines();
  return step;
}

}  // namespace viewtide::plan

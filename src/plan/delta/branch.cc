#include "plan/delta/branch.h"

#include <algorithm>
#include <map>

#include "plan/analysis/lineage.h"
#include "plan/rewrite/trace.h"

namespace viewtide::plan {
namespace {

// Anything but a plain path might fail on a row that a filter was keeping from it.
bool can_fail(bson::Value probe) {
  return any_field(probe, [](const bson::Field& field) { return field.name.starts_with('$'); });
}

}  // namespace

void Branch::sort_by(bson::Value pattern, size_t rank) {
  step_.sort_by = pattern;
  sorted_after_ = stages_.size();
  rank_ = rank;
}

void Branch::probe(size_t join, bson::Value probe) { probes_.push_back({join, stages_.size(), probe}); }

// Earlier joins are costly to repeat, so those that a probe does not depend on are left out, along with their
// filters.
size_t Branch::stages_needed_by(const Probe& probe) const {
  const auto fields = fields_of_expression(probe.fields);
  size_t count = probe.after;
  for (; fields && count > probes_.front().after; --count) {
    const Stage& last = stages_[count - 1];
    const bool filters = last.name == "$match" || last.name == "$unwind";
    if ((filters && can_fail(probe.fields)) ||
        !std::ranges::all_of(*fields, [&](const std::string& field) { return keeps_field(last, field); })) {
      break;
    }
  }
  return count;
}

bson::Owned Branch::traced(size_t count, bson::Value fields, bool sorted) const {
  Trace trace(step_.input ? Trace::Start::in_id : Trace::Start::in_origin_field);
  for (size_t i = 0; i <= count; ++i) {
    if (sorted && i == sorted_after_) trace.note_order(step_.sort_by);
    if (i < count) trace.add(stages_[i]);
  }
  return trace.finish_with(fields);
}

bson::Owned Branch::sort_position() const {
  if (sorted_after_ == stages_.size()) return {};
  return traced(sorted_after_, {}, step_.sort_by.present());
}

Step Branch::finish(size_t op, bson::Value fields, bool as_they_are) const {
  Step step = step_;
  step.op = op;
  for (const Stage& stage : stages_) {
    if (step.stages.empty() || step.stages.back() != stage.label()) step.stages.push_back(stage.label());
  }
  if (step.input || !stages_.empty() || step.sort_by.present() || !as_they_are) {
    step.pipeline = traced(stages_.size(), fields, step.sort_by.present());
  }
  std::map<size_t, bson::DocumentBuilder> by_length;
  for (const Probe& probe : probes_) {
    // In $replaceWith, an empty document has to be a literal.
    by_length[stages_needed_by(probe)].add(std::to_string(probe.join),
                                           probe.fields.empty() ? bson::literal(probe.fields) : probe.fields);
  }
  for (auto& [count, probed] : by_length) step.probes.push_back(traced(count, probed.finish(), false));
  return step;
}

}  // namespace viewtide::plan

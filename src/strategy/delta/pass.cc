#include "strategy/delta/pass.h"

#include <fmt/format.h>

#include "dataflow/join_keys.h"
#include "plan/rewrite/omissions.h"

namespace viewtide::strategy {
namespace {

using RejectionKind = control::Rejection::Kind;

// A failure in a join's side counts only for the rows that meet it, and those fail in their turn.
void put_in_quarantine(const StepContext& context, const dataflow::Failure& failure) {
  const plan::Step& step = context.plan.steps[failure.step];
  if (step.side) return;
  if (failure.is_of_partition) {
    return context.quarantine.add({RejectionKind::group,
                                   failure.id,
                                   failure.error,
                                   {context.plan.operators[step.op].stage, plan::Place::Side::before}});
  }
  const plan::Step& root = context.plan.steps[step.root];
  const plan::Place place = plan::place_of_origins(root, context.plan, context.catalog);
  const bool is_in_another = root.input.value_or(0) != 0;
  context.quarantine.add({root.input ? RejectionKind::document : RejectionKind::group,
                          failure.id.present() ? failure.id : nullptr,
                          is_in_another ? fmt::format("in {}, {}", place.name, failure.error) : failure.error,
                          place});
}

}  // namespace

void StepContext::note_failure(dataflow::Failure failure, bool is_too_large) const {
  const plan::Step& step = plan.steps[failure.step];
  if (step.feeds_server_join) return state.dataflow().defer_failure(failure.step, failure.origin, failure.id);
  // The server never has to hand over what goes into a join.
  if (is_too_large && (step.side || std::holds_alternative<plan::JoinInput>(plan.operators[step.op].kind))) {
    throw dataflow::NeedsServerJoins("a row on the way through a join takes about 16 MiB or more");
  }
  put_in_quarantine(*this, failure);
  state.dataflow().failures().note(std::move(failure));
}

void StepContext::note_failures_in_partition(size_t op, std::string_view partition,
                                             std::vector<dataflow::Failure> failures) const {
  for (const dataflow::Failure& failure : failures) put_in_quarantine(*this, failure);
  state.dataflow().failures().note_in_partition(op, partition, std::move(failures));
}

void StepContext::fill_quarantine() const {
  quarantine.release_all(RejectionKind::document);
  quarantine.release_all(RejectionKind::group);
  state.dataflow().failures().for_each(
      [&](const dataflow::Failure& failure) { put_in_quarantine(*this, failure); });
}

}  // namespace viewtide::strategy

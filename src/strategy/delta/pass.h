#pragma once

#include "control/quarantine.h"
#include "evaluate/evaluator.h"
#include "publish/checkpointer.h"
#include "strategy/delta/local_state.h"

namespace viewtide::strategy {

// What running one of a `delta` view's steps takes.
struct StepContext {
  const config::View& view;
  const plan::Catalog& catalog;
  const plan::Steps& plan;
  evaluate::Evaluator& evaluator;
  LocalState& state;
  const publish::Checkpointer& checkpointer;
  control::Quarantine& quarantine;

  // Each of these throws if a failure halts the view, and has then recorded nothing.
  void note_failure(dataflow::Failure failure, bool is_too_large) const;
  void note_failures_in_partition(size_t op, std::string_view partition,
                                  std::vector<dataflow::Failure> failures) const;
  // With the failures that stand at the end of a pass.
  void fill_quarantine() const;
};

// One pass over the steps, in order, at one read point.
//
// A step with joins may only use what it has read if the joined sides are at that very point. Otherwise a
// joined document could change, be seen by a row, and change back without its ledger noticing. So when the
// point moves, the pass ends, and the next one begins with the changes in between.
class Pass {
 public:
  explicit Pass(const detect::ReadPoint& point) : point_(point), generation_(point.generation()) {}

  bool is_current() const { return point_.generation() == generation_; }
  bool can_use_reading_of(const plan::Step& step) const { return step.probes.empty() || is_current(); }

 private:
  const detect::ReadPoint& point_;
  int generation_;
};

}  // namespace viewtide::strategy

#pragma once

#include "refresh/attempt.h"

namespace viewtide::refresh {

// One pass over a `delta` view's steps, in order, at one read point.
//
// A step with joins may only use what it has read if the joined sides are at that very point. Otherwise a
// joined document could change, be seen by a row, and change back without its ledger noticing. So when the
// point moves, the pass ends, and the next one begins with the changes in between.
class Pass {
 public:
  Pass(const Attempt& attempt, LocalState& state)
      : attempt_(attempt), state_(state), generation_(attempt.point.generation()) {}

  const Attempt& attempt() const { return attempt_; }
  LocalState& state() const { return state_; }
  delta::Dataflow& dataflow() const { return state_.dataflow(); }
  const plan::Step& step(size_t number) const { return attempt_.source.plan.dataflow.steps.at(number); }

  bool is_current() const { return attempt_.point.generation() == generation_; }
  bool can_use_reading_of(const plan::Step& step) const { return step.probes.empty() || is_current(); }

 private:
  const Attempt& attempt_;
  LocalState& state_;
  int generation_;
};

}  // namespace viewtide::refresh

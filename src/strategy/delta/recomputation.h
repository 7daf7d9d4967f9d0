#pragma once

#include "strategy/delta/pass.h"

namespace viewtide::strategy {

// Works out the stale partitions of the operator that `last` feeds again, from their stored members. The
// server runs the user's stage over them: many partitions to a command, or one that is too large for that
// through a scratch collection. A partition that goes to the quarantine gives no rows, and stays stale for
// the next refresh to try.
void recompute(const StepContext& context, const plan::Step& last);

}  // namespace viewtide::strategy

#pragma once

#include "strategy/delta/pass.h"

namespace viewtide::strategy {

// Runs a step that reads an operator: passes the operator's changed rows through the step's stages, on the
// server, and into the next operator. The steps before it must have finished, so that it never sees a
// half-made group. A group that goes to the quarantine gives no row, and stays in its queue for the next
// refresh to try.
void propagate(const StepContext& context, const Pass& pass, size_t step);

}  // namespace viewtide::strategy

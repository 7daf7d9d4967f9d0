#pragma once

#include "strategy/delta/pass.h"

namespace viewtide::strategy {

// Has the server work out the stale rows of a Window, whose last step is number `last`. Commits.
void recompute_window(const StepContext& context, size_t last);

}  // namespace viewtide::strategy

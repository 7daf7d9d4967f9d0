#pragma once

#include "plan/catalog.h"
#include "plan/delta/steps.h"

namespace viewtide::plan {

// Cuts simplified stages over the catalog's first input into steps and operators. They must have no obstacle.
// Throws UsageError, with the reason, if there would be too many.
Steps cut_into_steps(std::span<const Stage> stages, const Catalog& catalog, const Watermarks& watermarks,
                     JoinsRun joins);

}  // namespace viewtide::plan

#pragma once

#include "plan/delta/steps.h"

namespace viewtide::plan {

// Has one query and one ledger entry serve the facets that take the same documents. See Step::runs.
void share_steps(Steps& plan);

}  // namespace viewtide::plan

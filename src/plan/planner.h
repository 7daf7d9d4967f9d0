#pragma once

#include "plan/plan.h"

namespace viewtide::plan {

// Does no I/O. Throws UsageError if the view names a strategy that cannot keep it.
Plan make_plan(const config::View& view, const Catalog& catalog);

}  // namespace viewtide::plan

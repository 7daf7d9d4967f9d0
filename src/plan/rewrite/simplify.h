#pragma once

#include <span>
#include <vector>

#include "plan/catalog.h"

namespace viewtide::plan {

// Runs the rewrites that prepare a pipeline for `delta`. None changes its result.
std::vector<Stage> simplify(std::span<const Stage> stages, const Catalog& catalog);

}  // namespace viewtide::plan

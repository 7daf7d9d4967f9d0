#pragma once

#include "plan/catalog.h"

namespace viewtide::plan {

// Rewrites stages into fewer kinds with the same result. $count, $sortByCount, $bucket and $fill become the
// stages that the server itself makes of them, and a MongoDB view that is joined becomes its pipeline
// wherever that is the same thing. Filters and limits are hoisted. Inner pipelines are rewritten too.
std::vector<Stage> simplify(std::span<const Stage> stages, const Catalog& catalog);

}  // namespace viewtide::plan

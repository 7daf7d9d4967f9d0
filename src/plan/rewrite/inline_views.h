#pragma once

#include <span>
#include <vector>

#include "plan/catalog.h"

namespace viewtide::plan {

// Has each $lookup and $unionWith of a MongoDB view read the collection under it, with the view's stages
// before its own, wherever that gives the same result.
std::vector<Stage> inline_views(std::span<const Stage> stages, const Catalog& catalog);

}  // namespace viewtide::plan

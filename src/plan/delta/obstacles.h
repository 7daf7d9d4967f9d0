#pragma once

#include "plan/catalog.h"

namespace viewtide::plan {

// Why `delta` cannot keep these simplified stages, or would do worse than `full`, if that is so.
std::optional<std::string> find_obstacle(std::span<const Stage> stages, const Catalog& catalog);

}  // namespace viewtide::plan

#pragma once

#include <span>

#include "plan/stage.h"

namespace viewtide::plan {

// A field that a stage removes, or sets to a missing value, keeps its position for a later stage to fill. A
// stored row has lost that. This tells whether storing rows between the two runs of stages could show in the
// order of their fields.
bool refills_a_position(std::span<const Stage> earlier, std::span<const Stage> later);

}  // namespace viewtide::plan

#pragma once

#include <span>
#include <vector>

#include "plan/stage.h"

namespace viewtide::plan {

// Replaces $count, $sortByCount, $bucket and $fill by the stages that the server itself makes of them.
std::vector<Stage> desugar(std::span<const Stage> stages);

}  // namespace viewtide::plan

#pragma once

#include <vector>

#include "plan/stage.h"

namespace viewtide::plan {

// The server evaluates the argument of $first for a group's first member only, so a pipeline may count on
// that to keep it from members on which it fails. `delta` has to keep something of every member. This
// rewrites a $group to keep the fields that such an argument reads, and adds a $set that evaluates it for the
// chosen members.
std::vector<Stage> defer_arguments(std::span<const Stage> stages);

}  // namespace viewtide::plan

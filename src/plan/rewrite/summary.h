#pragma once

#include <optional>
#include <span>
#include <string>

#include "plan/stage.h"

namespace viewtide::plan {

// Whether nothing of a top-level field's old value is left after the stage.
bool discards(const Stage& stage, const std::string& field);

// If the stages take nothing of a join's array but its length, sums, averages and extremes, gives a $group
// that works those out for the matches. The stages are then rewritten for an array of that group's result.
std::optional<Stage> summarize_matches(const Stage& lookup, std::span<Stage> rest);

}  // namespace viewtide::plan

#pragma once

#include <optional>
#include <span>

#include "plan/plan.h"
#include "plan/stage.h"

// Cuts a pipeline into the steps of the `delta` strategy.
namespace viewtide::plan {

// Why `delta` cannot keep this stage, if it cannot.
std::optional<std::string> delta_obstacle(const Stage& stage);

// No stage may have an obstacle.
std::vector<Step> cut_into_steps(std::span<const Stage> stages);

}  // namespace viewtide::plan

#pragma once

#include <string>
#include <vector>

#include "preflight/inspection.h"

// A plan in words, for `explain`.
namespace viewtide::cli {

using Lines = std::vector<std::string>;

// What a refresh does, in order.
Lines describe_steps(const config::View& view, const preflight::SourceInfo& source);
// The tree of what a view reads, down to the collections. Empty unless it reads another view.
Lines draw_dependencies(const config::Config& config, const config::View& view);

// What the view writes in its target, and what it leaves alone.
Lines describe_ownership(const config::View& view, const plan::WritePlan& writes);

// What one changed document costs: for each stage under `delta`, and else for the view.
Lines describe_costs(const preflight::SourceInfo& source);

}  // namespace viewtide::cli

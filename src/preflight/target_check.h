#pragma once

#include "preflight/inspection.h"

// Whether a view may write what it wants to in its target.
namespace viewtide::preflight {

// What the target holds where the view would write.
enum class Occupancy {
  ours,
  vacant,
  foreign,
  unknown,  // it has others' fields, and only the rows will tell whether the view wants any of those
};

// Throws if the target can never be this view's: another view has that part of it, it is not a plain
// collection, or it is an input in a way that the plan does not know of.
Occupancy check_target(mongo::Client& client, const config::View& view, const SourceInfo& source,
                       const TargetInfo& target_info);

// Whether the view wants anything else of its target than it did when it last wrote it.
bool has_new_claim(const plan::Plan& plan, const TargetInfo& target_info);

// Throws if a view on record, of any configuration file, writes the same thing or closes a loop with this
// one.
void check_other_views(mongo::Client& client, const config::View& view, const plan::Footprint& footprint);

// The plan's, with the paths that the view has written before and may have to clear.
plan::Ownership ownership_so_far(mongo::Client& client, const plan::Plan& plan,
                                 const TargetInfo& target_info);

// For a message: "rows", or "values in `orders`".
std::string describe_claim(const plan::Ownership& owns);

}  // namespace viewtide::preflight

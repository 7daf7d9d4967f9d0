#pragma once

#include "plan/catalog.h"
#include "plan/delta/steps.h"
#include "plan/stage.h"

namespace viewtide::plan {

struct PlannedGroup {
  Group group;
  bson::Owned evaluated;  // the fields that the server has to compute for each member
};

// Nothing if an accumulator has to be recomputed from all members. Where `rest`, the stages after it, only
// count a set, they are rewritten to take the count as it comes.
std::optional<PlannedGroup> plan_group(const Stage& stage, std::span<Stage> rest, const Catalog& catalog);

// A group's key as an expression, with a missing value folded into null as the server folds it.
bson::Owned folded_key(bson::Value key);

}  // namespace viewtide::plan

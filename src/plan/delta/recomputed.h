#pragma once

#include "plan/catalog.h"
#include "plan/delta/steps.h"

namespace viewtide::plan {

// A stage whose partitions the server works out again from their stored rows.
struct PlannedPartitions {
  Partitions partitions;
  bson::Owned evaluated;  // the expressions that the operator takes
};

// For a window, $densify, $bucketAuto, and a $group that `plan_group` cannot keep.
PlannedPartitions plan_partitions(const Stage& stage, const Catalog& catalog);

}  // namespace viewtide::plan

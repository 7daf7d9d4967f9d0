#pragma once

#include <optional>
#include <span>
#include <vector>

#include "plan/catalog.h"
#include "plan/delta/steps.h"
#include "plan/stage.h"

namespace viewtide::plan {

// A $lookup whose two sides are stored.
struct JoinPlan {
  std::vector<Stage> left_stages;  // they leave only the rows and fields that are worth storing
  JoinInput left;
  bson::Owned left_fields;  // what the JoinInput takes

  size_t input = 0;
  std::vector<Stage> right_stages;  // over `input`
  JoinKey right_key;
  bson::Owned right_fields;
  Step::Side::MetBy met_by = Step::Side::MetBy::unknown;  // a failure in those stages

  // If `left` makes bindings: the rest of the pipeline, over the matches of each.
  std::vector<Stage> per_binding;

  Join::Gives gives = Join::Gives::arrays;
  bool is_uncorrelated = false;
  bool takes_unwind = false;  // the $unwind that comes next is done too
};

// `from_join` starts with the join, and its first `own` stages may be rewritten, unless this gives nothing.
// `sorted_by` is the pattern of an earlier $sort, whose fields the rows have to keep.
std::optional<JoinPlan> plan_join(std::span<Stage> from_join, size_t own,
                                  std::span<const bson::Owned> sorted_by, const Catalog& catalog);

}  // namespace viewtide::plan

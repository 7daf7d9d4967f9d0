#pragma once

#include <optional>
#include <span>

#include "plan/stage.h"

// The pipeline as it is run from scratch, by `full` and by `verify`.
namespace viewtide::plan {

// The server may return any of several results where a pipeline leaves an order open: unsorted $first and
// $push, ties in $sort, the members of $addToSet. For `full` and `bucket` this picks one of them, by _id, so
// that two runs agree. `delta` has exact_order.h.
std::vector<Stage> with_ties_broken(std::span<const Stage> stages);

// Wraps each row as { _id: origin, row: ... }, so that rows which lose their _id in the last stages can still
// be told apart. Nothing if those stages keep it.
std::optional<bson::Owned> with_origins(std::span<const Stage> stages);

// See WholePipeline::trial.
bson::Owned trial_pipeline(std::span<const Stage> stages);

// Ends a pipeline that is run only to see whether it fails. It reads every field, so that the server skips
// none.
bson::Owned measuring_stage();

// The body of a $set that sorts the sets which the stage fills; empty if it fills none.
bson::Owned sorted_sets(const Stage& stage);
// The fields that $addToSet fills.
std::vector<std::string> set_fields(std::span<const Stage> stages);

}  // namespace viewtide::plan

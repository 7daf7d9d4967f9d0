#pragma once

#include "plan/catalog.h"

// `delta` decides every order that a pipeline leaves open: by the last $sort, then by origin, then by
// position in what was unwound. These rewrite pipelines so that the server decides them in just the same way.
namespace viewtide::plan {

// Whether something after the stages, such as the array that a $lookup fills, depends on the order of their
// output.
enum class Ending { unordered, ordered };

// Whether anything in `rest` depends on the order in which documents enter it, if only to break ties.
bool needs_order(std::span<const Stage> rest, Ending ending, const Catalog& catalog);
// The same, but not where a later sort takes over.
bool needs_sort(std::span<const Stage> rest, Ending ending, const Catalog& catalog);

// The pipeline from scratch, for simplified stages.
bson::Owned in_exact_order(std::span<const Stage> stages, const Catalog& catalog);
// One stage that needs its whole input, over documents that come numbered in the hidden field. A window
// leaves the numbers as they are.
bson::Owned over_numbered(const Stage& stage, const Catalog& catalog);
// A join, as one or two stages that fill its array in a definite order. `from_join` starts with it.
std::vector<Stage> join_with_ties_broken(std::span<const Stage> from_join, Ending ending,
                                         const Catalog& catalog);

// Whether the server lets the window's `sortBy` have another field, to break its ties.
bool can_break_ties(const Stage& window);
// An expression for the rows that $densify fills by themselves. Missing if it needs them all.
bson::Owned dense_partition(const Stage& densify);
// An expression for where a row of $densify stands among the others.
bson::Owned dense_position(const Stage& densify);

}  // namespace viewtide::plan

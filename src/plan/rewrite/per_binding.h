#pragma once

#include <span>
#include <vector>

#include "plan/stage.h"

// The server runs a $lookup's pipeline once for each row. All that it takes of the row is its key and its
// variables, its binding. These run it once for all bindings, over matches that each carry theirs in
// kBindingField as { id, vars }.
namespace viewtide::plan {

// `let` names the variables. A $limit is left as it is, and has to be applied by `binding_partition`.
std::vector<Stage> per_binding(std::span<const Stage> stages, bson::Value let);

// An expression with one value for each binding.
bson::Owned binding_partition();

}  // namespace viewtide::plan

#pragma once

#include <string_view>

#include "plan/stage.h"

// The variables that a $lookup's `let` gives to its pipeline.
namespace viewtide::plan {

// The pipeline of a $lookup that binds the name again has a variable of its own.
bool uses_variable(bson::Value tree, std::string_view name);
// Whether the tree uses any of those that the document `let` names.
bool is_correlated(bson::Value tree, bson::Value let);
// Whether an expression in the tree, such as $let or $map, gives one of the names another meaning.
bool shadows(bson::Value tree, bson::Value let);

}  // namespace viewtide::plan

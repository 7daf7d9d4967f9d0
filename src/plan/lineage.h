#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "plan/stage.h"

// Follows single values through row-wise stages, backward to the source or forward to the target.
namespace viewtide::plan {

// An expression over the stages' output, rewritten over their input. Missing where that is not plain to see.
// A path into an unwound array is given as the path, which a query matches against each element; `unwound` is
// set.
bson::Owned trace_back(bson::Value expression, std::span<const Stage> stages, bool& unwound);

// The paths in the stages' output that hold exactly what `path` held in their input.
std::vector<std::string> trace_forward(const std::string& path, std::span<const Stage> stages);

// The top-level fields that the stages can depend on, and perhaps more. Nothing if they may need the whole
// document.
std::optional<std::set<std::string>> fields_read(std::span<const Stage> stages);

// The top-level fields that an expression reads. Nothing if it may need the whole document.
std::optional<std::set<std::string>> fields_of_expression(bson::Value expression);
// Whether the stages plainly leave an _id in each row.
bool gives_id(std::span<const Stage> stages);

// The paths that an expression reads.
std::vector<std::string> paths_in(bson::Value expression);

}  // namespace viewtide::plan

#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "plan/stage.h"

// Follows single values through row-wise stages, backward to the source or forward to the target.
namespace viewtide::plan {

struct Traced {
  bson::Owned expression;  // missing where it is not plain to see
  // It reads an element of an array that was unwound, and gives that as the array's path.
  bool unwound = false;
  // Whether a query on that path finds each document with such an element. A query looks only one level into
  // an array, and sees no document that an $unwind within it has changed.
  bool queryable = true;
};

// An expression over the stages' output, rewritten over their input.
Traced trace_back(bson::Value expression, std::span<const Stage> stages);

// The paths in the stages' output that hold exactly what `path` held in their input.
std::vector<std::string> trace_forward(const std::string& path, std::span<const Stage> stages);

// The top-level fields that the stages can depend on, and perhaps more. Nothing if they may need the whole
// document.
std::optional<std::set<std::string>> fields_read(std::span<const Stage> stages);

// The top-level fields that an expression reads. Nothing if it may need the whole document.
std::optional<std::set<std::string>> fields_of_expression(bson::Value expression);
// Whether an expression depends on the document at all.
bool reads_document(bson::Value expression);

// Whether the stages plainly leave an _id in each row.
bool gives_id(std::span<const Stage> stages);

// The paths that an expression reads.
std::vector<std::string> paths_in(bson::Value expression);

}  // namespace viewtide::plan

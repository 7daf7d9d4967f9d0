#pragma once

#include <string>

#include "bson/value.h"

namespace viewtide::bson {

// Appends bytes that compare as $sort with `pattern` compares documents. Unlike $cmp, it takes an array for
// its least element, or its greatest if descending. No path may hold a position in an array.
void append_sort_key(std::string& out, Value document, Value pattern);

}  // namespace viewtide::bson

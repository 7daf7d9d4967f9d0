#pragma once

#include <span>

#include "bson/value.h"

namespace viewtide::plan {

// One pipeline that does the work of several, so that their input is read once. Each of them ends with
// $replaceWith. It gives { 0: what the first would have given, 1: ..., ... }, without the fields of those
// that drop the document. Missing unless they differ only in that last stage, and in conditions under $expr
// just before it.
//
// It may fail where none of them does, since the server no longer picks the order of those conditions, and
// the results have to fit into one document.
bson::Owned side_by_side(std::span<const bson::Value> pipelines);

}  // namespace viewtide::plan

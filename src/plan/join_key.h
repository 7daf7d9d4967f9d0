#pragma once

#include <string>

namespace viewtide::plan {

// How the keys of one side of a join are read from { exact: { 0: ..., 1: ... }, any: ... }. Two rows match if
// all of `exact` is equal, as $eq has it, and their `any` give a value in common.
struct JoinKey {
  enum class Any {
    value,          // itself, as $eq has it
    elements,       // those of the array that $in searches
    local_field,    // what `localField` finds at `path`
    foreign_field,  // what a query on `path` can match
  };

  Any any = Any::value;
  std::string path;  // below the top-level field, which `any` holds
};

}  // namespace viewtide::plan

#pragma once

#include <rapidcheck.h>

#include <cstdlib>

#include "bson/builder.h"
#include "support/scenario.h"

// For property-based tests. A failure prints its seed, and RC_PARAMS overrides ours.
namespace viewtide::test {

template <typename Property>
bool holds(Property property) {
  setenv("RC_PARAMS", "seed=20240131 max_success=300", /*overwrite=*/0);
  return rc::check(property);
}

inline int64_t between(int64_t least, int64_t limit) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, limit));
}

inline bson::Owned one_of_these(std::string_view list) {
  const bson::Owned all = js(list);
  return bson::elements_of(all).at(between(0, static_cast<int64_t>(all.count())));
}

}  // namespace viewtide::test

#pragma once

#include <optional>

#include "config/config.h"
#include "plan/bucket/buckets.h"

namespace viewtide::plan {

// A job that recomputes only the latest periods, and merges them into a target that keeps the older ones. Its
// filter on time is there to save work. As a view's filter, it would say that older rows must go.
struct Rollup {
  std::vector<Stage> stages;  // without that filter
  Period period;
  bool slides = false;  // the filter moves with the clock
};

// The shape is a closing $merge, a lower bound on a date, and a period of that date in the key of a $group.
std::optional<Rollup> find_rollup(const config::View& view);

}  // namespace viewtide::plan

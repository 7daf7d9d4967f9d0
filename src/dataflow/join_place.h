#pragma once

#include <string>
#include <string_view>

#include "plan/delta/steps.h"

namespace viewtide::dataflow {

// The key of a Join's result: the places of its two rows. Keys sort by the left one, and then by the right.
struct JoinPlace {
  std::string_view left;
  std::string_view right;  // empty for the one result that a left row has by itself

  static JoinPlace read(std::string_view key);
  std::string bytes() const;
};

// The front of one of a step's origins, which is an origin of its root.
std::string_view root_of(const plan::Steps& plan, size_t step, std::string_view origin);

}  // namespace viewtide::dataflow

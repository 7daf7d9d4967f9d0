#pragma once

#include <optional>
#include <string>

#include "dataflow/accumulators/accumulator.h"

// For the accumulators that keep every member's value in their KeyRange, best first.
namespace viewtide::dataflow {

// Which value is the best. The first and the last go by the plan's `sortBy`, if it has one.
enum class Best { least, greatest, first, last };

struct RankedEntry {
  std::string place;  // its key in the range
  std::string packed;
};

// Nothing if the member does not count: the least and the greatest pass over null.
std::optional<RankedEntry> ranked_entry(const plan::Accumulator& plan, Best best, const Member& member,
                                        Argument argument);

}  // namespace viewtide::dataflow

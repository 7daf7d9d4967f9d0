#pragma once

#include <optional>
#include <string_view>

namespace viewtide::plan {

enum class MemberOrder { ignored, for_ties, matters };

// A line of accumulators.def, which explains the fields.
struct AccumulatorKind {
  std::string_view name;
  std::string_view argument;
  bool takes_n = false;
  MemberOrder order = MemberOrder::matters;
  std::string_view check;
};

std::optional<AccumulatorKind> kind_of_accumulator(std::string_view name);

}  // namespace viewtide::plan

#include "plan/accumulator_table.h"

#include <algorithm>
#include <array>

namespace viewtide::plan {

std::optional<AccumulatorKind> kind_of_accumulator(std::string_view name) {
  static constexpr std::array kAccumulators{
#define ACCUMULATOR(name, factory, argument, n, order, ...) \
  AccumulatorKind{name, argument, n, MemberOrder::order, __VA_ARGS__},
#include "plan/accumulators.def"
#undef ACCUMULATOR
  };
  const auto* found = std::ranges::find(kAccumulators, name, &AccumulatorKind::name);
  return found == kAccumulators.end() ? std::nullopt : std::optional(*found);
}

}  // namespace viewtide::plan

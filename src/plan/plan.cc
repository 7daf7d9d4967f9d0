#include "plan/plan.h"

#include <algorithm>

namespace viewtide::plan {

bool Plan::sweeps_every_watermark() const {
  return std::ranges::all_of(watermarks,
                             [](const auto& watermark) { return !watermark || watermark->sweep; });
}

std::optional<Duration> Plan::sweep_interval() const {
  std::optional<Duration> shortest;
  for (const auto& watermark : watermarks) {
    if (watermark && watermark->sweep) {
      shortest = std::min(shortest.value_or(Duration::max()), *watermark->sweep);
    }
  }
  return shortest;
}

}  // namespace viewtide::plan

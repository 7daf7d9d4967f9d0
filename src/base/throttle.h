#pragma once

#include <cstdint>
#include <optional>

#include "base/time.h"

namespace viewtide {

// Holds one batch of work to a rate, if there is one. Each batch pays for itself, so time that was spent on
// something else is never a credit.
class Throttle {
 public:
  // Make it as the batch begins.
  explicit Throttle(std::optional<int64_t> per_second) : per_second_(per_second) {}

  // Sleeps until a batch of so many items is within the rate.
  void pass(int64_t count) const;

 private:
  std::optional<int64_t> per_second_;
  Stopwatch watch_;
};

}  // namespace viewtide

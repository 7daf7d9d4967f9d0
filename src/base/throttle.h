#pragma once

#include <cstdint>
#include <optional>

#include "base/time.h"

namespace viewtide {

// Holds work to an average rate, if there is one.
class Throttle {
 public:
  explicit Throttle(std::optional<int64_t> per_second) : per_second_(per_second) {}

  // Sleeps until so many more items are within the rate.
  void pass(int64_t count);

 private:
  std::optional<int64_t> per_second_;
  int64_t passed_ = 0;
  Stopwatch watch_;
};

}  // namespace viewtide

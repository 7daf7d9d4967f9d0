#include "base/throttle.h"

#include <thread>

namespace viewtide {

void Throttle::pass(int64_t count) {
  passed_ += count;
  if (per_second_) std::this_thread::sleep_for(Duration(passed_ * 1000 / *per_second_) - watch_.elapsed());
}

}  // namespace viewtide

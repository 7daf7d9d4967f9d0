#include "base/throttle.h"

#include <thread>

namespace viewtide {

void Throttle::pass(int64_t count) const {
  if (!per_second_) return;
  const double seconds = static_cast<double>(count) / static_cast<double>(*per_second_);
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds - watch_.seconds()));
}

}  // namespace viewtide

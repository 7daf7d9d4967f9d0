#include "base/memory.h"

#include <algorithm>
#include <atomic>

namespace viewtide {
namespace {

std::atomic<size_t> sharers = 1;

}  // namespace

void share_memory_among(size_t views) {
  constexpr size_t kSmallestShare = 32;  // below this, batches would be too small to be quick
  sharers = std::clamp<size_t>(views, 1, kSmallestShare);
}

size_t memory_share(size_t bytes) { return bytes / sharers; }

}  // namespace viewtide

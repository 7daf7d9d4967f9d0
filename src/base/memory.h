#pragma once

#include <cstddef>

namespace viewtide {

// Buffers and caches are sized for one view in a process. A service divides them among its views.
// Thread-safe.
void share_memory_among(size_t views);
size_t memory_share(size_t bytes);

// Asks the processor for bytes that will be read soon. Only their first and last cache lines are fetched.
inline void prefetch_bytes(const void* start, size_t size) {
  __builtin_prefetch(start);
  __builtin_prefetch(static_cast<const char*>(start) + size);
  asm volatile("");  // else GCC takes the caller for a function without effect, and drops the calls to it
}

}  // namespace viewtide

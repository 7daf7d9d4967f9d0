#pragma once

#include <cstddef>

namespace viewtide {

// Buffers and caches are sized for one view in a process. A service divides them among its views.
// Thread-safe.
void share_memory_among(size_t views);
size_t memory_share(size_t bytes);

}  // namespace viewtide

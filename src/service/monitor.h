#pragma once

#include <stop_token>

#include "service/status_cache.h"

namespace viewtide::service {

// Reads each view's records into the cache, over and over until `stop`. It only reads.
void monitor(StatusCache& statuses, const std::stop_token& stop);

}  // namespace viewtide::service

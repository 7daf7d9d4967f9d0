#pragma once

#include <optional>

#include "publish/record.h"
#include "refresh/connections.h"

namespace viewtide::refresh {

// Returns the view's record once it covers every write acknowledged before the call, or nothing at the
// deadline. Someone else has to refresh it. The views that it reads must have been waited for first.
std::optional<publish::Record> wait_for_view(Connections& connections, const config::Config& config,
                                             const config::View& view, Duration timeout);

}  // namespace viewtide::refresh

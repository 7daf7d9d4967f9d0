#pragma once

#include <optional>

#include "config/connections.h"
#include "control/record.h"

namespace viewtide::admin {

// Returns the view's record once it covers every write acknowledged before the call, or nothing at the
// deadline. Someone else has to refresh it. The views that it reads must have been waited for first.
std::optional<control::Record> wait_for_view(config::Connections& connections, const config::Config& config,
                                             const config::View& view, Duration timeout);

}  // namespace viewtide::admin

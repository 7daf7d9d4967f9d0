#pragma once

#include <functional>
#include <string>

#include "refresh/connections.h"

namespace viewtide::refresh {

// Runs `work` again, a few times and with growing pauses, after failures that tend to pass: an election, a
// dropped connection, an expired cursor. `work` must be safe to repeat from any point.
void with_retries(Connections& connections, const std::string& view, const std::function<void()>& work);

}  // namespace viewtide::refresh

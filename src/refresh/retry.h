#pragma once

#include <functional>
#include <string>

#include "config/connections.h"
#include "publish/checkpointer.h"

namespace viewtide::refresh {

// Runs `work` again, a few times and with growing pauses, after failures that tend to pass: an election, a
// dropped connection, an expired cursor. `work` must be safe to repeat from any point.
void with_retries(config::Connections& connections, const std::string& view,
                  const std::function<void()>& work);

// Runs `work`, which goes on from the last checkpoint unless it is given a reason to rescan, or finds one and
// sets it. Where it turns out that it cannot go on, it is run again with that as the reason.
void with_rescan_fallback(std::optional<control::RescanReason> reason, detect::ReadPoint& point,
                          publish::Checkpointer& checkpointer,
                          const std::function<void(std::optional<control::RescanReason>& reason)>& work);

}  // namespace viewtide::refresh

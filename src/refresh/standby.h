#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "config/connections.h"
#include "control/outcome.h"
#include "refresh/stream_share.h"

namespace viewtide::refresh {

// Is told between two steps what kind of refresh is under way. It may throw Stopped.
using BetweenSteps = std::function<void(control::Mode)>;

// Local state that is kept beside the one that the target is written from.
struct SpareState {
  std::string state_dir;
  StreamShare* share = nullptr;
  BetweenSteps between_steps;
  std::stop_token stop;
  bool is_for_reconciliation = false;
};

// Builds it, or brings it up to date. Takes no lease and writes nothing to MongoDB. Returns false, and does
// nothing, while the view's holder has yet to build the target or to mend it. Throws HeldElsewhere if another
// process has the folder.
bool catch_up(config::Connections& connections, const config::Config& config, const config::View& view,
              const SpareState& spare);

}  // namespace viewtide::refresh

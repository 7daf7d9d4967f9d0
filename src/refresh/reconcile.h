#pragma once

#include "refresh/keeper.h"

namespace viewtide::refresh {

// Verifies a view while its source is being written, and mends what has drifted. Returns the refreshes that
// it took; the last has the drift, and so has the history.
std::vector<Outcome> reconcile(Keeper& keeper);

}  // namespace viewtide::refresh

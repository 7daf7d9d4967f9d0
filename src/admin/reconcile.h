#pragma once

#include "refresh/refresher.h"

namespace viewtide::admin {

// Verifies a view while its source is being written, and mends what has drifted. Returns the refreshes that
// it took; the last has the drift, and so has the history.
std::vector<control::Outcome> reconcile(refresh::Refresher& refresher);

}  // namespace viewtide::admin

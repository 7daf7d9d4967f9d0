#pragma once

#include <string>

#include "refresh/refresher.h"

namespace viewtide::admin {

struct Backfill {
  std::string from;  // as typed; read according to what the view's time_field holds
  std::string to;
  bool thaw = false;
};

// Reads from <= time_field < to again, a range at a time. Each range is the extra work of an ordinary
// refresh, and its checkpoint notes how far the backfill has come, so the same backfill goes on from there
// after a failure.
control::Outcome backfill_view(refresh::Refresher& refresher, const Backfill& backfill,
                               control::Request request);

}  // namespace viewtide::admin

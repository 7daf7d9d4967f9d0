#pragma once

#include <string>

#include "refresh/keeper.h"

namespace viewtide::refresh {

struct Backfill {
  std::string from;  // as typed; read according to what the view's time_field holds
  std::string to;
  bool thaw = false;
};

// Reads from <= time_field < to again, a stretch at a time. Each stretch is the extra work of an ordinary
// refresh, and its checkpoint notes how far the backfill has come, so the same backfill goes on from there
// after a failure.
Outcome backfill_view(Keeper& keeper, const Backfill& backfill, Request request);

}  // namespace viewtide::refresh

#pragma once

#include <cstdint>
#include <string>

#include "base/time.h"
#include "config/config.h"
#include "refresh/connections.h"
#include "refresh/outcome.h"

namespace viewtide::refresh {

// Part of a backfill: the documents with from <= time_field < to are read again.
struct Stretch {
  bson::Owned from;
  bson::Owned to;
  bool thaw = false;
  bson::Owned progress;  // for the record, once this stretch is done

  bson::Owned filter(const config::View& view) const;
};

struct Request {
  std::string rescan_reason;  // if set, a rescan is forced
  bool adopt = false;         // take over a target that holds rows which are not ours
  bool confirmed = false;     // a person has agreed to whatever a rescan deletes
  std::optional<Stretch> stretch;
  Stopwatch
      since_start;  // of this worker, to notice a view that was redefined after it read its configuration
};

// Brings one view up to every write acknowledged before the call. Failures that tend to pass are retried; any
// other is thrown, and is left in the view's record for `status`.
Outcome refresh_view(Connections& connections, const config::Config& config, const config::View& view,
                     const Request& request);

}  // namespace viewtide::refresh

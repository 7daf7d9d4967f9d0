#pragma once

#include <cstdint>
#include <string>

#include "base/time.h"
#include "config/config.h"
#include "publish/publisher.h"
#include "refresh/connections.h"

namespace viewtide::refresh {

struct Request {
  std::string rescan_reason;  // if set, a rescan is forced
  bool adopt = false;         // take over a target that holds rows which are not ours
  bool confirmed = false;     // a person has agreed to whatever a rescan deletes
  Stopwatch
      since_start;  // of this worker, to notice a view that was redefined after it read its configuration
};

enum class Mode { build, incremental, rescan, full, idle };

std::string_view name_of(Mode mode);

struct Outcome {
  config::Strategy strategy = config::Strategy::full;
  Mode mode = Mode::idle;
  std::string reason;  // for the mode, where it is not the usual one
  int64_t changes = 0;
  int64_t documents_read = 0;
  publish::RowCounts rows;
  Date as_of;
  double seconds = 0;
};

// Brings one view up to every write acknowledged before the call. Failures that tend to pass are retried; any
// other is thrown, and is left in the view's record for `status`.
Outcome refresh_view(Connections& connections, const config::Config& config, const config::View& view,
                     const Request& request);

}  // namespace viewtide::refresh

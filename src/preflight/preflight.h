#pragma once

#include "base/error.h"
#include "config/connections.h"
#include "control/request.h"
#include "preflight/freezing.h"
#include "preflight/inspection.h"

namespace viewtide::preflight {

// What a refresh has found out before its first write.
struct Preflight {
  TargetInfo target_info;
  SourceInfo source;
  Freezing freezing;
  bool adopting = false;  // the view is taking over rows that it did not write
  Date configured_at;     // when this worker read its configuration, by the target's clock
  plan::Ownership owns;   // see ownership_so_far
  detect::Provenance of_inputs;
  detect::Provenance of_target;
  std::optional<control::RescanReason> restored;  // an input or the target has been put back from a backup
  bool target_was_remade = false;                 // under its old UUID, and beyond doubt
};

// Another worker has given the view a new definition since this one read its configuration.
class Redefined : public HeldElsewhere {
 public:
  using HeldElsewhere::HeldElsewhere;
};

// Runs every check that can refuse a refresh, and writes nothing. `configured_for` is how old the
// configuration was just before the target was inspected.
Preflight run_preflight(config::Connections& connections, const config::View& view, TargetInfo target_info,
                        const control::Request& request, Duration configured_for);

}  // namespace viewtide::preflight

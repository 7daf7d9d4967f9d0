#pragma once

#include <optional>

#include "control/outcome.h"
#include "control/rescan_reason.h"
#include "publish/checkpointer.h"

namespace viewtide::strategy {

// One way of bringing a view's target up to the read point: `delta`, `bucket` or `full`. An object makes one
// try. Refresher::refresh_once calls it in the order below.
//
// Any call may throw detect::Discontinuity or state::Damaged. The refresh then goes on with a new object,
// which is told to rescan.
class Strategy {
 public:
  virtual ~Strategy() = default;

  // Why it cannot go on from the last checkpoint, if it cannot.
  virtual std::optional<control::RescanReason> reason_to_rescan() = 0;
  // Forgets what it has, so that the calls after this one cover the whole source.
  virtual void start_rescan(const control::RescanReason& reason) = 0;

  // Finds what has changed up to the read point, and marks it as dirty.
  virtual void detect() = 0;
  // Has the server evaluate what is dirty, and applies the results, a batch at a time. Returns false if the
  // read point has moved meanwhile, which leaves more to detect.
  virtual bool evaluate_and_apply() = 0;
  // Writes the rows that differ, and moves the checkpoint.
  virtual void publish() = 0;
};

// Everything before `publish`. It rescans if it is given a reason, or finds one and sets it.
void catch_up(Strategy& strategy, std::optional<control::RescanReason>& reason);

// Says in the outcome and in the view's record that the whole source is being read. `mode` is `build` or
// `rescan`.
void announce_scan(control::Mode mode, const control::RescanReason& reason,
                   publish::Checkpointer& checkpointer, control::Outcome& outcome);

void log_rescan(const config::View& view, const control::RescanReason& reason);

}  // namespace viewtide::strategy

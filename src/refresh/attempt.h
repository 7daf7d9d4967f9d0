#pragma once

#include "detect/read_point.h"
#include "detect/trackers.h"
#include "refresh/delivery.h"
#include "refresh/freezing.h"
#include "refresh/inspection.h"
#include "refresh/request.h"
#include "refresh/workspace.h"

namespace viewtide::refresh {

// What a strategy is handed once the checks have passed, the slice is fixed and the lease is taken.
struct Attempt {
  const config::View& view;
  const Source& source;
  Workspace& workspace;
  mongo::Client& client;         // the source's
  mongo::Client& second_client;  // to the same cluster, for another thread
  detect::ReadPoint& point;
  detect::Trackers* tracker;  // null if changes to the inputs cannot be followed
  Delivery& delivery;
  publish::Quarantine& quarantine;
  const Request& request;
  const Freezing& freezing;
  Outcome& outcome;

  // For `delta`. Opens it if need be, and throws state::Damaged.
  LocalState& local_state() const { return workspace.open(source.plan.dataflow, delta::RowKey(view.key)); }
};

void refresh_by_delta(const Attempt& attempt);
void refresh_by_buckets(const Attempt& attempt);
void refresh_in_full(const Attempt& attempt);

}  // namespace viewtide::refresh

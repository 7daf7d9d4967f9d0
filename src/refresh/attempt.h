#pragma once

#include "detect/read_point.h"
#include "detect/trackers.h"
#include "refresh/delivery.h"
#include "refresh/freezing.h"
#include "refresh/inspection.h"
#include "refresh/local_state.h"
#include "refresh/request.h"
#include "state/folder.h"

namespace viewtide::refresh {

// What a view has on this machine.
struct Workspace {
  state::Folder folder;
  std::unique_ptr<LocalState> state;  // while it is open
  bool stays_open = false;            // from one refresh to the next
};

// What a strategy is handed once the checks have passed, the slice is fixed and the lease is taken.
struct Attempt {
  const config::View& view;
  const Source& source;
  Workspace& workspace;
  mongo::Client& client;  // the source's
  detect::ReadPoint& point;
  detect::Trackers* tracker;  // null if changes to the inputs cannot be followed
  Delivery& delivery;
  publish::Quarantine& quarantine;
  const Request& request;
  const Freezing& freezing;
  Outcome& outcome;
};

void refresh_by_delta(const Attempt& attempt);
void refresh_by_buckets(const Attempt& attempt);
void refresh_in_full(const Attempt& attempt);

}  // namespace viewtide::refresh

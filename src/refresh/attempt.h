#pragma once

#include "detect/read_point.h"
#include "detect/watermark.h"
#include "refresh/delivery.h"
#include "refresh/freezing.h"
#include "refresh/inspection.h"
#include "refresh/refresh.h"
#include "state/folder.h"

namespace viewtide::refresh {

// What a strategy is handed once the checks have passed, the slice is fixed and the lease is taken.
struct Attempt {
  const config::View& view;
  const Source& source;
  const state::Folder& folder;
  mongo::Client& client;  // the source's
  detect::ReadPoint& point;
  detect::Tracker* tracker;             // null if changes to the inputs cannot be followed
  detect::WatermarkTracker* watermark;  // the same, if it is by a watermark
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

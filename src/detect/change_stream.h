#pragma once

#include <optional>
#include <stop_token>

#include "detect/read_point.h"
#include "detect/tracker.h"

namespace viewtide::detect {

// Follows the catalog's inputs that have no watermark, which share a database, by a keys-only change stream.
// A position is { time }. There is a Discontinuity if the oplog has lost part of a slice, or a collection was
// dropped or renamed in it. For a plan with buckets, each change but an insert comes with the fields of its
// pre-image that decide them, and a pre-image that is gone is a Discontinuity too. A feed throws
// Stopped once `stop` is requested.
std::unique_ptr<Tracker> make_stream_tracker(mongo::Client& client, const plan::Catalog& catalog,
                                             const plan::Plan& plan, const ReadPoint& point,
                                             size_t batch_size, std::stop_token stop = {});

}  // namespace viewtide::detect

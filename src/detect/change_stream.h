#pragma once

#include <optional>
#include <stop_token>

#include "detect/read_point.h"
#include "detect/stream_events.h"
#include "detect/tracker.h"

namespace viewtide::detect {

// Follows some collections of one database by a keys-only change stream. A position is { time }, and `end`
// says where the stream is to be read to. There is a Discontinuity if the oplog has lost part of a slice. A
// cursor throws Stopped once `stop` is requested.
std::unique_ptr<Tracker> make_stream_tracker(mongo::Client& client, mongo::Topology topology,
                                             Following following, std::function<bson::Timestamp()> end,
                                             size_t batch_size, std::stop_token stop = {});

// For the catalog's inputs that have no watermark, up to the read point. A collection that was dropped or
// renamed is a Discontinuity too. For a plan with buckets, each change but an insert comes with the fields of
// its pre-image that decide them.
std::unique_ptr<Tracker> make_input_tracker(mongo::Client& client, const plan::Catalog& catalog,
                                            const plan::Plan& plan, const ReadPoint& point, size_t batch_size,
                                            std::stop_token stop = {});

}  // namespace viewtide::detect

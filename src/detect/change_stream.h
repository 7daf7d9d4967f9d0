#pragma once

#include <optional>

#include "detect/read_point.h"
#include "detect/tracker.h"

namespace viewtide::detect {

// Follows the catalog's inputs, which share a database, by a keys-only change stream. A position is { time }.
// There is a Discontinuity if the oplog has lost part of a slice, or a collection was dropped or renamed in
// it.
std::unique_ptr<Tracker> make_stream_tracker(mongo::Client& client, const plan::Catalog& catalog,
                                             const ReadPoint& point, size_t batch_size);

// When the oldest entry of the oplog was written, if the user may read it.
std::optional<bson::Timestamp> oplog_start(mongo::Client& client);

}  // namespace viewtide::detect

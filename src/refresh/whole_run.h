#pragma once

#include <functional>

#include "detect/read_point.h"
#include "refresh/inspection.h"

// Running a view's pipeline from scratch, as `full` and `verify` do.
namespace viewtide::refresh {

// Calls `visit(origin, row)` for each row of the result, where the origin may be missing, and returns their
// number. If the pipeline fails on a document of the source, the error names it.
int64_t for_each_row(detect::ReadPoint& point, const config::View& view, const Source& source,
                     const std::function<void(bson::Value, bson::Value)>& visit);

// Runs `work`, and if its snapshot expires runs it again with plain reads.
template <typename Work>
void outlasting_snapshot(detect::ReadPoint& point, const Work& work) {
  try {
    return work();
  } catch (const mongo::Error& error) {
    if (error.fault() != mongo::Fault::read_expired) throw;
  }
  point.stop_using_snapshots();
  work();
}

}  // namespace viewtide::refresh

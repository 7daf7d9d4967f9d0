#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "control/record.h"
#include "detect/read_point.h"
#include "detect/shared_stream.h"
#include "preflight/inspection.h"

namespace viewtide::refresh {

// One view's use of the change streams that a service shares among its views.
class StreamShare {
 public:
  // `on_change` is called from another thread. `streams` must outlive this object.
  StreamShare(detect::SharedStreams& streams, std::function<void()> on_change)
      : streams_(streams), on_change_(std::move(on_change)) {}

  // Takes slices from the shared stream where it can, and from `own` otherwise. `own` is null, and so is the
  // result, if there is no stream to follow. `push` makes the oplog move.
  std::unique_ptr<detect::Tracker> follow(const detect::Following& following,
                                          std::unique_ptr<detect::Tracker> own, std::function<void()> push);

  void let_streams_catch_up() { streams_.let_catch_up(); }

  // For each refresh, once its point is fixed. Rather than wait for the stream to reach the latest write, a
  // view that is `busy` moves the point back to the changes that have arrived since its checkpoint. It is
  // then as of the moment at which the refresh before it began.
  void rewind_if_busy(detect::ReadPoint& point, const std::optional<control::Record>& record, bool busy);

 private:
  struct Moment {
    bson::Timestamp time;
    Date as_of;
  };

  detect::SharedStreams& streams_;
  std::function<void()> on_change_;
  std::unique_ptr<detect::SharedStream::Subscription> subscription_;
  std::optional<Moment> last_fixed_;  // where the last refresh first fixed its read point
};

struct StreamUse {
  StreamShare* share = nullptr;  // null outside a service
  std::function<void(const detect::StreamFilter&)> push;
  std::stop_token stop;
};

// For those of a view's inputs that a change stream follows. Null if there are none.
std::unique_ptr<detect::Tracker> follow_input_stream(mongo::Client& client, const config::View& view,
                                                     const preflight::SourceInfo& source,
                                                     const detect::ReadPoint& point, const StreamUse& use);

struct StreamShares {
  // The two sets of streams are the same, unless the target has a cluster of its own.
  StreamShares(detect::SharedStreams& of_source, detect::SharedStreams& of_targets,
               const std::function<void()>& on_change)
      : of_inputs(of_source, on_change), of_target(of_targets, on_change) {}

  StreamShare of_inputs;
  StreamShare of_target;
};

}  // namespace viewtide::refresh

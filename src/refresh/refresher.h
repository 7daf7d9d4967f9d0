#pragma once

#include <memory>
#include <stop_token>

#include "detect/shared_stream.h"
#include "detect/target_tracker.h"
#include "detect/trackers.h"
#include "preflight/preflight.h"
#include "publish/checkpointer.h"
#include "refresh/odd_stamp_report.h"
#include "refresh/stream_share.h"
#include "strategy/workspace.h"

namespace viewtide::refresh {

// The shared change streams and the callbacks that `viewtide run` gives to a view's refresher.
struct ServiceHooks {
  detect::SharedStreams& source_streams;
  detect::SharedStreams& target_streams;  // the same, unless the target has a cluster of its own
  std::function<void()> on_change;        // called from another thread
  std::function<void()> on_lease;         // called as soon as it is taken, since a build may follow
  std::stop_token stop;
};

// Refreshes one view, any number of times. It has the view's state folder locked for as long as it lives, and
// holds the lease from its first refresh on. Not thread-safe.
class Refresher {
 public:
  // Throws HeldElsewhere if another process has the folder. The references must outlive this object.
  Refresher(config::Connections& connections, const config::Config& config, const config::View& view,
            std::optional<ServiceHooks> hooks = std::nullopt);

  // Brings the view up to every write acknowledged before the call. Failures that tend to pass are retried;
  // any other is thrown, and is left in the view's record for `status`.
  control::Outcome refresh(const control::Request& request);

  // For a failure that was seen between two refreshes.
  void reconnect();

  config::Connections& connections() const { return connections_; }
  const config::View& view() const { return view_; }
  // Null while it does not hold one.
  const control::Lease* lease() const { return lease_ && !lease_->is_lost() ? lease_.get() : nullptr; }
  // What the last refresh started from, if it got that far.
  const std::optional<preflight::Preflight>& checked() const { return checked_; }

 private:
  std::stop_token stop() const { return hooks_ ? hooks_->stop : std::stop_token(); }
  void refresh_once(const control::Request& request);
  const preflight::Preflight& check(const control::Request& request);
  // Whether this is one of a run of refreshes that may skip what the one before it has just done.
  bool may_skip_checks(const control::Request& request) const;
  void take_lease(const control::Request& request);
  std::unique_ptr<detect::Tracker> follow_stream(const detect::ReadPoint& point,
                                                 const control::Request& request);
  std::unique_ptr<detect::Trackers> follow_inputs(detect::ReadPoint& point, const control::Request& request,
                                                  const publish::Checkpointer& checkpointer);
  std::unique_ptr<detect::TargetTracker> follow_target(const detect::ReadPoint& point,
                                                       const control::Request& request);
  std::function<void()> oplog_pusher(mongo::Client& client, const detect::StreamFilter& filter,
                                     const control::Request& request);
  void note_slice_end(const detect::ReadPoint& point, detect::Trackers* trackers);

  void note_failure(std::string_view state, const std::exception& error);
  void add_to_history(const bson::Owned& error);

  config::Connections& connections_;
  const config::Config& config_;
  const config::View& view_;
  std::optional<ServiceHooks> hooks_;
  control::RecordId id_;
  strategy::Workspace workspace_;
  std::optional<StreamShare> stream_share_;
  std::optional<StreamShare> target_share_;
  std::unique_ptr<control::Lease> lease_;
  bool lease_confirmed_ = false;  // nothing has failed since it was taken, so it names our session
  std::optional<control::Fence> fence_;
  std::optional<preflight::Preflight> checked_;
  Stopwatch since_checked_;
  std::optional<int64_t> epoch_;  // the record's, as far as we know
  OddStampReport odd_stamp_report_;

  control::Outcome outcome_;
  control::Outcome unrecorded_;  // the sum of the refreshes that the history does not have yet
  std::optional<Stopwatch> since_recorded_;
};

}  // namespace viewtide::refresh

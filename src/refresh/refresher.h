#pragma once

#include <atomic>
#include <memory>
#include <stop_token>

#include "detect/shared_stream.h"
#include "detect/target_tracker.h"
#include "detect/trackers.h"
#include "preflight/preflight.h"
#include "publish/checkpointer.h"
#include "refresh/idle_view.h"
#include "refresh/odd_stamp_report.h"
#include "refresh/standby.h"
#include "refresh/stream_share.h"
#include "strategy/workspace.h"

namespace viewtide::refresh {

// The shared change streams and the callbacks that `viewtide run` gives to a view's refresher.
struct ServiceHooks {
  StreamShares& shares;
  std::shared_ptr<control::Heartbeat> heartbeat;
  std::function<void()> on_lease;  // called as soon as it is taken, since a build may follow
  BetweenSteps between_steps;
  const std::atomic<size_t>& views;  // of the whole service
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

  // Checks and takes the lease as a refresh would, and goes no further.
  const preflight::Preflight& hold();

  // These two are for the time between refreshes, when a client with a time limit should be used. The first
  // throws HeldElsewhere if it has had the lease, and has lost it.
  void confirm_lease(mongo::Client& through) const {
    if (lease_) lease_->renew(through);
  }
  void give_up_lease(mongo::Client& through) {
    if (lease_) lease_->give_up(through);
  }
  // For a failure that was seen between two refreshes.
  void reconnect();

  bool has_open_state() const { return workspace_.is_open(); }
  // The next refresh opens it again.
  void close_state() noexcept;
  // Where a spare state can be built, and how it takes the place of the view's own.
  std::string spare_path() const { return workspace_.folder().spare_path(); }
  void replace_state(const std::string& state_dir);
  // As the last refresh has left it, if that has succeeded.
  const std::optional<IdleView>& idle_view() const { return idle_view_; }

  config::Connections& connections() const { return connections_; }
  const config::View& view() const { return view_; }
  // Null while it does not hold one.
  const control::Lease* lease() const { return lease_ && !lease_->is_lost() ? lease_.get() : nullptr; }
  // What the last refresh started from, if it got that far.
  const std::optional<preflight::Preflight>& checked() const { return checked_; }

 private:
  std::stop_token stop() const { return hooks_ ? hooks_->stop : std::stop_token(); }
  void attempt(const std::function<void()>& work);
  void refresh_once(const control::Request& request);
  void fix_point(detect::ReadPoint& point, const control::Request& request);
  publish::Permit permit(const control::Request& request);

  const preflight::Preflight& check(const control::Request& request);
  // Whether this is one of a run of refreshes that may skip what the one before it has just done.
  bool may_skip_checks(const control::Request& request) const;
  // Returns whether it is new.
  bool take_lease();
  void raise_fence(const control::Request& request, bool has_new_lease);

  std::unique_ptr<detect::Trackers> follow_inputs(detect::ReadPoint& point, const control::Request& request,
                                                  const publish::Checkpointer& checkpointer);
  std::unique_ptr<detect::TargetTracker> follow_target(const detect::ReadPoint& point,
                                                       const control::Request& request);
  void push_oplog(mongo::Client& client, const detect::StreamFilter& filter, const control::Request& request);
  void note_slice_end(const detect::ReadPoint& point, detect::Trackers* trackers);

  void note_failure(std::string_view state, const std::exception& error);
  void add_to_history(const bson::Owned& error);

  config::Connections& connections_;
  const config::Config& config_;
  const config::View& view_;
  std::optional<ServiceHooks> hooks_;
  control::RecordId id_;
  strategy::Workspace workspace_;
  std::unique_ptr<control::Lease> lease_;
  bool has_failed_ = false;                 // since the fence was last raised
  bool may_have_left_transaction_ = false;  // on the server, which taking the lease again would end
  std::optional<control::Fence> fence_;
  std::optional<preflight::Preflight> checked_;
  Stopwatch since_checked_;
  std::optional<int64_t> epoch_;  // the record's, as far as we know
  OddStampReport odd_stamp_report_;

  control::Outcome outcome_;
  std::optional<IdleView> idle_view_;
  control::Outcome unrecorded_;  // the sum of the refreshes that the history does not have yet
  std::optional<Stopwatch> since_recorded_;
};

}  // namespace viewtide::refresh

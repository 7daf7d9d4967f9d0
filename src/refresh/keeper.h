#pragma once

#include <memory>
#include <stop_token>

#include "detect/shared_stream.h"
#include "refresh/admission.h"
#include "refresh/attempt.h"
#include "refresh/odd_stamp_report.h"
#include "refresh/stream_share.h"

namespace viewtide::refresh {

// What a service lends to the keeper of one of its views.
struct Residence {
  detect::SharedStreams& streams;
  std::function<void()> on_change;  // called from another thread
  std::function<void()> on_lease;   // called as soon as it is taken, since a build may follow
  std::stop_token stop;
};

// Refreshes one view, any number of times. It has the view's state folder locked for as long as it lives, and
// holds the lease from its first refresh on. Not thread-safe.
class Keeper {
 public:
  // Throws HeldElsewhere if another process has the folder. The references must outlive this object.
  Keeper(Connections& connections, const config::Config& config, const config::View& view,
         std::optional<Residence> residence = std::nullopt);

  // Brings the view up to every write acknowledged before the call. Failures that tend to pass are retried;
  // any other is thrown, and is left in the view's record for `status`.
  Outcome refresh(const Request& request);

  // For a failure that was seen between two refreshes.
  void reconnect();

  Connections& connections() const { return connections_; }
  const config::View& view() const { return view_; }
  // Null while it does not hold one.
  const publish::Lease* lease() const { return lease_ && !lease_->is_lost() ? lease_.get() : nullptr; }
  // What the last refresh started from, if it got that far.
  const std::optional<Admission>& admission() const { return admission_; }

 private:
  std::stop_token stop() const { return residence_ ? residence_->stop : std::stop_token(); }
  void attempt(const Request& request);
  void admit_again(const Request& request);
  // Whether this is one of a run of refreshes that may skip what the one before it has just done.
  bool is_hurried(const Request& request) const;
  void take_view(const Request& request);
  std::unique_ptr<detect::Tracker> follow_stream(const detect::ReadPoint& point, const Request& request);
  void run_strategy(detect::ReadPoint& point, const Request& request);

  void note_failure(std::string_view state, const std::exception& error);
  void add_to_history(const bson::Owned& error);

  Connections& connections_;
  const config::Config& config_;
  const config::View& view_;
  std::optional<Residence> residence_;
  publish::RecordId id_;
  Workspace workspace_;
  std::optional<StreamShare> stream_share_;
  std::unique_ptr<publish::Lease> lease_;
  bool lease_is_sound_ = false;  // nothing has failed since it was taken, so it names our session
  std::optional<publish::Fence> fence_;
  std::optional<Admission> admission_;
  Stopwatch since_admitted_;
  std::optional<int64_t> epoch_;  // the record's, as far as we know
  OddStampReport odd_stamp_report_;

  Outcome outcome_;
  Outcome unrecorded_;  // the sum of the refreshes that the history does not have yet
  std::optional<Stopwatch> since_recorded_;
};

}  // namespace viewtide::refresh

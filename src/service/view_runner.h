#pragma once

#include <atomic>
#include <memory>

#include "control/survey.h"
#include "refresh/refresher.h"
#include "service/mailbox.h"
#include "service/reconciler.h"
#include "service/schedule.h"
#include "service/service_state.h"
#include "service/standby.h"
#include "service/view_reporter.h"

namespace viewtide::service {

// A failure is only logged.
void remove_local_state(const config::Config& settings, const config::View& view);

// Keeps one view on its schedule, or stands by for it, as a job of the service's pool. Between its turns it
// has no thread and no connection, and sends no request: the shared stream and the surveys wake it.
class ViewRunner {
 public:
  // The settings are all but the views. `upstream_targets` have to exist before the view is built.
  ViewRunner(ServiceState& shared, std::shared_ptr<const config::Config> settings,
             std::shared_ptr<Clusters> clusters, config::View view,
             std::vector<mongo::Namespace> upstream_targets);

  // These are thread-safe. It must live until it has stopped.
  void start() { wake(); }
  // It stops at the end of the step at hand, and gives up its lease.
  enum class LocalState { keep, remove };
  void request_stop(LocalState fate = LocalState::keep);
  const config::Config& settings() const { return *settings_; }
  const config::View& view() const { return view_; }
  bool has_stopped() const { return stopped_; }
  bool has_stood_down() const { return stood_down_; }
  bool is_failing() const { return failing_; }
  Mailbox& mailbox() { return mailbox_; }
  void wake() { shared_.pool.wake(job_, JobPool::Lane::background); }

 private:
  std::optional<JobPool::Next> take_turn(JobPool::Turn& turn);
  // Does what is due, and returns how long nothing more is.
  Duration try_to_work();
  std::optional<Duration> time_to_wait(const Mailbox::News& news);
  Duration work();
  void rest();
  void finish();

  // At the requests and, if that may have changed, at the lease. Nothing while MongoDB does not answer.
  std::optional<control::Surveyed> look(const Mailbox::News& news);
  Duration stand_by();
  bool yields_to_standby(const Mailbox::News& news);

  bool has_left();
  Duration keep_view(const control::ServiceRequests& requests);
  // Takes the lease, and returns whether the record says that a refresh is due.
  bool hold();
  void refresh();
  void begin_other_work();
  void reconcile();
  void postpone_if_slow(control::Mode mode);

  void note_holding();
  void report(const control::Outcome& outcome);

  Duration handle_failure(const std::exception& error);
  void drop_refresher();
  void let_go();
  Duration now() const { return clock_.elapsed(); }

  ServiceState& shared_;
  std::shared_ptr<const config::Config> settings_;
  std::shared_ptr<Clusters> clusters_;
  config::View view_;
  std::vector<mongo::Namespace> unbuilt_upstream_;
  config::Connections connections_;
  config::Connections poller_;  // has a time limit, for the calls between refreshes
  std::shared_ptr<JobPool::Job> job_;
  JobPool::Turn* turn_ = nullptr;  // the one under way
  Mailbox mailbox_;
  std::optional<refresh::StreamShares> shares_;

  Stopwatch clock_;
  Duration due_{};  // its next turn with anything to do, unless there is news
  Schedule schedule_;
  std::optional<refresh::Refresher> refresher_;
  std::optional<Reconciler> reconciler_;
  std::optional<Standby> standby_;
  OpenStates::Place open_state_;
  Duration last_refreshed_{};
  bool has_refreshed_ = false;  // since it took the view
  bool needs_slow_lane_ = false;
  bool held_ = false;
  bool paused_ = false;
  ViewReporter reporter_{shared_, view_.name};
  int failures_ = 0;  // since the last success
  int local_failures_ = 0;

  std::stop_source stop_;
  std::atomic<LocalState> fate_ = LocalState::keep;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> stood_down_ = false;
  std::atomic<bool> failing_ = false;
};

}  // namespace viewtide::service

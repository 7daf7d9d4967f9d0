#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "control/service_requests.h"
#include "refresh/refresher.h"
#include "service/alarm.h"
#include "service/http/metrics.h"
#include "service/lease_balancer.h"
#include "service/schedule.h"
#include "service/status_cache.h"

namespace viewtide::service {

// What a service's view runners share. It outlives them.
struct ServiceState {
  StatusCache statuses;
  Metrics metrics;
  LeaseBalancer balancer;
};

// The change streams that a configuration's views share.
struct ClusterStreams {
  explicit ClusterStreams(const config::Config& config) : of_source(config.uri) {
    if (config.target_uri) of_own_target.emplace(*config.target_uri);
  }

  detect::SharedStreams& of_target() { return of_own_target ? *of_own_target : of_source; }

  detect::SharedStreams of_source;
  std::optional<detect::SharedStreams> of_own_target;
};

// Keeps one view on its schedule, or stands by for it. Each has its own thread and connections, so that no
// view holds up another.
class ViewRunner {
 public:
  // `view` is one of the configuration's.
  ViewRunner(ServiceState& shared, std::shared_ptr<const config::Config> config, const config::View& view,
             std::shared_ptr<ClusterStreams> streams);

  // These are thread-safe.
  const config::Config& config() const { return *config_; }
  const config::View& view() const { return view_; }
  // It stops at the end of the step at hand, and gives up its lease.
  void request_stop() { thread_.request_stop(); }
  bool has_stopped() const { return stopped_; }
  bool has_stood_down() const { return stood_down_; }
  bool is_failing() const { return failing_; }

 private:
  void run(const std::stop_token& stop);
  void note_holding();
  void note_change();
  // Does what is due, and returns how long nothing more is.
  Duration take_turn(const std::stop_token& stop);
  Duration work(const std::stop_token& stop);
  // Nothing while the view is not ours to work on, or MongoDB does not answer.
  std::optional<control::ServiceRequests> look();
  bool is_held_by_another();
  bool waits_for_upstream();
  bool yields_to_standby();
  void refresh();
  void reconcile();
  void report(const control::Outcome& outcome);
  void report_recovery();
  void report_failure(const std::string& error);
  void handle_failure(const std::exception& error);
  void let_go();
  Duration now() const { return clock_.elapsed(); }

  ServiceState& shared_;
  std::shared_ptr<const config::Config> config_;
  const config::View& view_;
  std::shared_ptr<ClusterStreams> streams_;
  config::Connections connections_;
  config::Connections poller_;  // for what is polled between refreshes
  Alarm alarm_;
  Stopwatch clock_;
  Schedule schedule_;
  std::optional<refresh::Refresher> refresher_;
  std::optional<Duration> reconcile_due_;

  bool may_be_filling_ = false;  // a restored collection, until a reconciliation finds no drift
  bool held_ = false;
  bool paused_ = false;
  bool upstream_built_ = false;
  std::string error_;
  bool error_is_pollers_ = false;
  int local_failures_ = 0;  // since the last success

  struct Standby {
    bool same_definition = false;  // as the holder's, so it may ask for the view
    Duration retry_at{};           // even though another's lease runs, in case it is that of our own folder
    bool yielded = false;          // until then, a free lease is left for the standby
  };
  std::optional<Standby> standby_;

  std::atomic<bool> changed_ = false;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> stood_down_ = false;
  std::atomic<bool> failing_ = false;
  std::jthread thread_;
};

}  // namespace viewtide::service

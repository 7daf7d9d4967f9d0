#include "service/view_runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "admin/reconcile.h"
#include "admin/status.h"
#include "admin/task.h"
#include "base/log.h"
#include "mongo/error.h"
#include "service/log_format.h"

namespace viewtide::service {
namespace {

using Pace = control::Request::Pace;
using namespace std::chrono_literals;

// How often a runner with nothing due looks for requests, or at another's lease.
constexpr Duration kLookInterval = 500ms;
constexpr Duration kReconcileRetry = 10min;
// A collection that has just been replaced may still be filling, with documents that no refresh would see.
constexpr Duration kSecondLook = 10s;
// After so many in a row a holder gives up its lease, and leaves it to the standbys for a while.
constexpr int kMostLocalFailures = 3;
constexpr Duration kTimeAside = 5s;

// Whether another worker might succeed. What is not our own kind of error comes from the system.
bool is_local(const std::exception& error) {
  const auto* from_server = dynamic_cast<const mongo::Error*>(&error);
  return from_server != nullptr ? from_server->fault() == mongo::Fault::unreachable
                                : dynamic_cast<const LocalFailure*>(&error) != nullptr ||
                                      dynamic_cast<const Error*>(&error) == nullptr;
}

}  // namespace

ViewRunner::ViewRunner(ServiceState& shared, std::shared_ptr<const config::Config> config,
                       const config::View& view, std::shared_ptr<ClusterStreams> streams)
    : shared_(shared),
      config_(std::move(config)),
      view_(view),
      streams_(std::move(streams)),
      connections_(*config_),
      poller_(*config_, mongo::Calls::brief),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void ViewRunner::run(const std::stop_token& stop) {
  log_as(view_.name);
  shared_.metrics.add_view(view_.name);
  while (!stop.stop_requested()) {
    const Duration pause = take_turn(stop);
    note_holding();
    alarm_.wait(stop, pause);
  }
  if (held_) shared_.balancer.add(-1);
  refresher_.reset();
  streams_.reset();
  stopped_ = true;
}

void ViewRunner::note_holding() {
  const bool held = refresher_ && refresher_->lease() != nullptr;
  if (held != std::exchange(held_, held)) shared_.balancer.add(held ? 1 : -1);
  if (held && std::exchange(standby_, std::nullopt)) {
    log::info(fmt::format("{}: took the view over", view_.name));
  }
  failing_ = !error_.empty();
  shared_.statuses.note_worker(view_.name, held, error_);
}

// One ring is enough until the next refresh, which may be far off.
void ViewRunner::note_change() {
  if (!changed_.exchange(true)) alarm_.ring();
}

Duration ViewRunner::take_turn(const std::stop_token& stop) {
  try {
    return std::min(work(stop), kLookInterval);
  } catch (const Stopped&) {
    return {};
  } catch (const preflight::Redefined& error) {
    stood_down_ = true;
    let_go();
    report_failure(fmt::format("{} (SIGHUP reads it again)", error.what()));
  } catch (const HeldElsewhere& error) {
    if (!standby_) log::info(fmt::format("{}: standing by, because {}", view_.name, error.what()));
    const auto* seen = refresher_ && refresher_->checked() ? &*refresher_->checked() : nullptr;
    standby_ = {seen != nullptr && seen->target_info.record &&
                    seen->target_info.record->definition == seen->source.plan.definition,
                now() + config_->lease / 3};
    let_go();
    error_.clear();
  } catch (const std::exception& error) {
    handle_failure(error);
  }
  return kLookInterval;
}

void ViewRunner::handle_failure(const std::exception& error) {
  schedule_.failed(now());
  if (error_ != error.what() && !held_) {
    admin::note_failure_to_start(connections_.target(), view_, error.what());
  }
  connections_.reconnect();
  report_failure(error.what());
  local_failures_ = is_local(error) ? local_failures_ + 1 : 0;
  if (refresher_ && refresher_->lease() == nullptr) {
    refresher_.reset();  // a command may need the state folder
  }
  if (!refresher_ || local_failures_ < kMostLocalFailures) return;
  if (local_failures_ == kMostLocalFailures) {
    log::warn(fmt::format("{}: giving up the lease, since the trouble is this worker's own", view_.name));
  }
  refresher_.reset();
  standby_ = {.retry_at = now() + kTimeAside, .yielded = true};
}

Duration ViewRunner::work(const std::stop_token& stop) {
  const auto requests = look();
  if (!requests) return kLookInterval;
  const auto job = std::ranges::find_if(requests->jobs,
                                        [](const control::Job& posted) { return !posted.answer.present(); });
  if (job != requests->jobs.end() && held_) {
    if (const auto outcome = admin::run_job(refresher_.value(), *job)) report(*outcome);
    return {};
  }
  if (paused_) return kLookInterval;

  if (reconcile_due_ && now() >= *reconcile_due_ && held_ && error_.empty()) {
    reconcile();
  } else if (schedule_.time_left(now(), changed_) <= Duration::zero()) {
    if (!refresher_) {
      refresher_.emplace(connections_, *config_, view_,
                         refresh::ServiceHooks{streams_->of_source, streams_->of_target(),
                                               [this] { note_change(); }, [this] { note_holding(); }, stop});
    }
    refresh();
  }
  return schedule_.time_left(now(), changed_);
}

// Its failures leave the schedule alone: no refresh has failed.
std::optional<control::ServiceRequests> ViewRunner::look() try {
  if (stood_down_) return std::nullopt;
  std::optional<control::ServiceRequests> requests;
  if (!is_held_by_another() && !yields_to_standby() && !waits_for_upstream()) {
    requests = control::read_requests(poller_.target(), control::RecordId::of(view_));
    if (requests->paused != std::exchange(paused_, requests->paused)) {
      log::info(fmt::format("{}: {}", view_.name, paused_ ? "paused" : "resumed"));
    }
  }
  if (std::exchange(error_is_pollers_, false)) report_recovery();
  return requests;
} catch (const Error& error) {
  poller_.reconnect();
  refresher_ ? refresher_->reconnect() : connections_.reconnect();
  error_is_pollers_ = error_is_pollers_ || error_.empty();
  report_failure(error.what());
  return std::nullopt;
}

bool ViewRunner::is_held_by_another() {
  if (!standby_) return false;
  const control::RecordId id = control::RecordId::of(view_);
  const auto lease = control::read_lease(poller_.target(), id);
  if (now() < standby_->retry_at) return standby_->yielded || (lease && !lease->ended);
  standby_ = {standby_->same_definition, now() + config_->lease / 3};
  // One that has stepped aside takes a view back only if no one else holds it.
  if (standby_->same_definition && local_failures_ < kMostLocalFailures && lease && !lease->ended) {
    control::stand_by(poller_.target(), id, shared_.balancer.load());
  }
  return false;
}

bool ViewRunner::yields_to_standby() {
  const auto load = held_ && !paused_ && refresher_ && refresher_->lease() != nullptr
                        ? refresher_->lease()->standby_load()
                        : std::nullopt;
  if (!load || !shared_.balancer.should_yield(*load, config_->lease + 4 * kLookInterval)) return false;
  log::info(fmt::format("{}: leaving the view to a worker that holds fewer", view_.name));
  let_go();
  standby_ = {.retry_at = now() + 4 * kLookInterval, .yielded = true};
  return true;
}

// Built too early, a view would join nothing, and then need a rescan.
bool ViewRunner::waits_for_upstream() {
  upstream_built_ = upstream_built_ || std::ranges::all_of(config_->views, [&](const config::View& other) {
                      return std::ranges::count(view_.upstream_views, other.name) == 0 ||
                             mongo::describe_collection(poller_.source(), other.target).exists();
                    });
  return !upstream_built_;
}

void ViewRunner::refresh() {
  const Duration began = now();
  const Pace busy = changed_.exchange(false) ? Pace::continuous_busy : Pace::continuous_idle;
  const control::Outcome outcome =
      refresher_.value().refresh({.pace = held_ && schedule_.is_continuous() ? busy : Pace::single});

  const preflight::SourceInfo& source = refresher_->checked().value().source;
  const preflight::TargetInfo& target_info = refresher_->checked()->target_info;
  const Duration interval = view_.interval(source.plan.strategy());
  // A sweep is part of a refresh.
  const Duration sweep = source.plan.sweep_interval().value_or(Duration::zero());
  schedule_.set_interval(sweep > Duration::zero() ? std::min(interval, sweep) : interval);
  schedule_.succeeded(began, now());
  if (outcome.clock_due) schedule_.bring_forward(began + *outcome.clock_due);
  // A view that follows no changes compares everything at each refresh.
  if (!reconcile_due_ && view_.reconcile && source.plan.detection != plan::Detection::none) {
    const auto& record = target_info.record;
    const Date last =
        record ? record->reconciled_at.value_or(record->defined_at) : target_info.deployment.now;
    reconcile_due_ = began + *view_.reconcile - (target_info.deployment.now - last);
  }
  const bool unseen_writes =
      outcome.cause == control::RescanCause::target ||
      (outcome.cause == control::RescanCause::source &&
       std::ranges::any_of(source.plan.watermarks, [](const auto& mark) { return mark.has_value(); }));
  if (reconcile_due_ && outcome.mode == control::Mode::rescan && unseen_writes) {
    reconcile_due_ = std::min(*reconcile_due_, now() + kSecondLook);
    may_be_filling_ = true;
  }
  report(outcome);
}

void ViewRunner::reconcile() {
  const Duration interval = view_.reconcile.value();
  reconcile_due_ = now() + std::min(interval, kReconcileRetry);
  for (const control::Outcome& outcome : admin::reconcile(refresher_.value())) {
    report(outcome);
    if (outcome.drift && outcome.drift->total() == 0) may_be_filling_ = false;
  }
  reconcile_due_ = now() + (may_be_filling_ ? std::min(interval, kSecondLook) : interval);
}

void ViewRunner::report(const control::Outcome& outcome) {
  report_recovery();
  local_failures_ = 0;
  shared_.statuses.note_work(view_.name, outcome);
  shared_.metrics.note_work(view_.name, outcome);
  if (outcome.drift && outcome.drift->total() > 0) {
    log::warn(fmt::format("{}: a reconciliation found and mended drift: {} missing, {} extra, {} different",
                          view_.name, outcome.drift->missing, outcome.drift->extra,
                          outcome.drift->different));
  }
  const bool routine = outcome.mode == control::Mode::idle ||
                       (outcome.mode == control::Mode::incremental && schedule_.is_continuous());
  if (!routine) log::info(fmt::format("{}: {}", view_.name, outcome.describe()));
}

void ViewRunner::report_recovery() {
  if (!std::exchange(error_, "").empty()) log::info(fmt::format("{}: recovered", view_.name));
}

void ViewRunner::report_failure(const std::string& error) {
  shared_.metrics.note_failure(view_.name);
  if (std::exchange(error_, error) != error) log::error(fmt::format("{}: {}", view_.name, error));
}

void ViewRunner::let_go() {
  refresher_.reset();
  schedule_ = {};
  reconcile_due_.reset();
}

}  // namespace viewtide::service

#include "service/view_runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "admin/status.h"
#include "admin/task.h"
#include "admin/tenants.h"
#include "base/log.h"
#include "mongo/error.h"
#include "service/log_format.h"

namespace viewtide::service {
namespace {

using Lane = JobPool::Lane;
using Pace = control::Request::Pace;
using namespace std::chrono_literals;

// How soon a runner tries again for an answer, or for a place in the slow lane.
constexpr Duration kRetry = 500ms;
// A turn that lasts longer belongs in the slow lane.
constexpr Duration kQuickTurn = 500ms;
// In a crowd, local state is closed once it has not been used for so long.
constexpr Duration kStaysOpen = 10s;
// After so many in a row a holder gives up its lease, and leaves it to the standbys for a while.
constexpr int kMostLocalFailures = 3;
constexpr Duration kTimeAside = 5s;
constexpr Duration kTimeToHandOver = 2s;

// Whether another worker might succeed. What is not our own kind of error comes from the system.
bool is_local(const std::exception& error) {
  const auto* from_server = dynamic_cast<const mongo::Error*>(&error);
  return from_server != nullptr ? from_server->fault() == mongo::Fault::unreachable
                                : dynamic_cast<const LocalFailure*>(&error) != nullptr ||
                                      dynamic_cast<const Error*>(&error) == nullptr;
}

}  // namespace

void remove_local_state(const config::Config& settings, const config::View& view) try {
  state::Folder(settings.state_dir, view.target.database, view.record_name).remove();
} catch (const std::exception& error) {
  log::warn(fmt::format("{}: its local state stays: {}", view.name, error.what()));
}

ViewRunner::ViewRunner(ServiceState& shared, std::shared_ptr<const config::Config> settings,
                       std::shared_ptr<Clusters> clusters, config::View view,
                       std::vector<mongo::Namespace> upstream_targets)
    : shared_(shared),
      settings_(std::move(settings)),
      clusters_(std::move(clusters)),
      view_(std::move(view)),
      unbuilt_upstream_(std::move(upstream_targets)),
      connections_(*settings_),
      poller_(*settings_, mongo::Calls::brief),
      job_(JobPool::make_job([this](JobPool::Turn& turn) { return take_turn(turn); })) {
  shares_.emplace(clusters_->source_streams, clusters_->target_streams(), [this] {
    if (mailbox_.note_change()) shared_.pool.wake(job_, Lane::prompt);
  });
}

void ViewRunner::request_stop(LocalState fate) {
  fate_ = fate;
  stop_.request_stop();
  shared_.pool.hurry(job_);
}

std::optional<JobPool::Next> ViewRunner::take_turn(JobPool::Turn& turn) {
  log_as(view_.name);
  if (stop_.stop_requested()) {
    finish();
    return std::nullopt;
  }
  turn_ = &turn;
  const Duration pause = try_to_work();
  due_ = now() + pause;
  note_holding();
  rest();
  if (needs_slow_lane_ && pause <= Duration::zero()) return {{pause, Lane::slow}};
  // A change that came before the mailbox knew of our interest has woken nobody.
  if (mailbox_.interests().changes && mailbox_.has_change()) return {{Duration::zero(), Lane::prompt}};
  return {{open_state_ && shared_.open_states.is_crowded() ? std::min(pause, kStaysOpen) : pause}};
}

void ViewRunner::rest() {
  const bool is_open = refresher_ && refresher_->has_open_state();
  const bool makes_way = shared_.open_states.is_crowded() && now() - last_refreshed_ >= kStaysOpen;
  if (!is_open || makes_way) {
    open_state_.reset();
  } else if (!open_state_) {
    open_state_ = shared_.open_states.take();
  }
  if (is_open && !open_state_) refresher_->close_state();
  connections_.release();
  poller_.release();
}

void ViewRunner::finish() {
  let_go();
  note_holding();
  rest();
  shares_.reset();
  clusters_.reset();
  if (fate_ == LocalState::remove) remove_local_state(*settings_, view_);
  stopped_ = true;
}

Duration ViewRunner::try_to_work() {
  try {
    return work();
  } catch (const Stopped&) {
    schedule_.bring_forward(now());
    return {};
  } catch (const preflight::Redefined& error) {
    stood_down_ = true;
    let_go();
    reporter_.note_failure(fmt::format("{} (SIGHUP reads it again)", error.what()));
    return kNever;
  } catch (const HeldElsewhere& error) {
    if (has_left()) return kNever;  // its lease has gone with its database
    if (!standby_) log::info(fmt::format("{}: standing by, because {}", view_.name, error.what()));
    standby_ = refresher_ && refresher_->checked() ? Standby::refused(*settings_, *refresher_->checked())
                                                   : Standby::locked_out(now() + settings_->lease / 3);
    let_go();
    reporter_.forget_failure();
    failures_ = 0;
    // The lease may have been given up since, which no survey would show as a change.
    return kRetry;
  } catch (const std::exception& error) {
    return handle_failure(error);
  }
}

// Nothing if there may be something to do. It sends no request.
std::optional<Duration> ViewRunner::time_to_wait(const Mailbox::News& news) {
  const Mailbox::Interests interests = mailbox_.interests();
  if (stood_down_) return kNever;
  if (standby_ && news.was_published) {
    standby_->note_publication(settings_->lease);
    due_ = std::min(due_, now() + standby_->time_left(now()));
  }
  if (interests.is_working && reconciler_) due_ = std::min(due_, now() + reconciler_->time_left(now()));
  if (news.needs_look || !news.survey_error.empty() || (interests.changes && mailbox_.has_change())) {
    return std::nullopt;
  }
  if (now() < due_) return due_ - now();
  // If no refresh is due, what is needs the slow lane.
  const Duration until_refresh = schedule_.time_left(now(), false);
  if (interests.is_working && until_refresh > Duration::zero() && !turn_->enter_slow_lane()) {
    return std::min(kRetry, until_refresh);
  }
  return std::nullopt;
}

Duration ViewRunner::work() {
  const Mailbox::News news = mailbox_.take_news();
  if (const auto wait = time_to_wait(news)) return *wait;

  const auto seen = look(news);
  if (!seen) {
    news.needs_check ? mailbox_.ask_for_check() : mailbox_.ask_for_look();
    return kRetry;
  }
  if (news.needs_check && has_left()) return kNever;
  if (news.needs_check && (schedule_.is_continuous() || reporter_.is_failing())) {
    schedule_.bring_forward(now());
  }
  // Built too early, a view would join nothing, and then need a rescan.
  if (!unbuilt_upstream_.empty()) return kNever;
  if (yields_to_standby(news)) return standby_.value().time_left(now());
  // A try that is refused shows whether the holder has another definition by now, and ends a failure of ours.
  const bool checks = (news.needs_check || failures_ > 0) && !seen->running_lease().empty();
  if (standby_ && !checks && !standby_->should_try(*seen, now())) return stand_by();
  return keep_view(seen->requests);
}

// Its failures leave the schedule alone: no refresh has failed.
std::optional<control::Surveyed> ViewRunner::look(const Mailbox::News& news) try {
  if (!news.survey_error.empty()) throw Error(news.survey_error);
  const control::RecordId id = control::RecordId::of(view_);
  control::Surveyed seen{.lease = standby_ ? control::read_lease(poller_.target(), id) : std::nullopt,
                         .requests = control::read_requests(poller_.target(), id)};
  mailbox_.note_look(seen.requests.paused, standby_ ? std::optional(seen.running_lease()) : std::nullopt);
  std::erase_if(unbuilt_upstream_, [&](const mongo::Namespace& target) {
    return mongo::describe_collection(poller_.source(), target).exists();
  });
  if (seen.requests.paused != std::exchange(paused_, seen.requests.paused)) {
    log::info(fmt::format("{}: {}", view_.name, paused_ ? "paused" : "resumed"));
  }
  if (news.needs_look && refresher_) refresher_->confirm_lease(poller_.target());
  reporter_.note_look();
  return seen;
} catch (const HeldElsewhere&) {
  throw;
} catch (const Stopped&) {
  throw;
} catch (const Error& error) {
  if (mongo::is_cut_short(error)) return std::nullopt;
  poller_.reconnect();
  refresher_ ? refresher_->reconnect() : connections_.reconnect();
  reporter_.note_failed_look(error.what());
  return std::nullopt;
}

// What goes wrong here is not the view's failure: its holder may be keeping it well.
Duration ViewRunner::stand_by() {
  Standby& standby = standby_.value();
  if (!standby.is_catch_up_due(now())) return standby.time_left(now());
  if (needs_slow_lane_ && !turn_->enter_slow_lane()) return {};
  needs_slow_lane_ = false;
  bool is_warm = false;
  try {
    is_warm = refresh::catch_up(connections_, *settings_, view_,
                                {settings_->state_dir, &shares_.value().of_inputs,
                                 [this](control::Mode mode) { postpone_if_slow(mode); }, stop_.get_token()});
    standby.note_error("");
  } catch (const HeldElsewhere&) {
    throw;
  } catch (const Stopped&) {
    throw;
  } catch (const std::exception& error) {
    connections_.reconnect();
    if (standby.note_error(error.what()) && !has_left()) {
      log::warn(fmt::format("{}: the standby's state is behind: {}", view_.name, error.what()));
    }
  }
  if (is_warm && !standby.is_ready()) log::info(fmt::format("{}: warm, and ready to take over", view_.name));
  standby.note_catch_up(is_warm, now(),
                        std::max<Duration>(idle_interval_among(shared_.views, view_.name), 1min));
  return standby.time_left(now());
}

bool ViewRunner::yields_to_standby(const Mailbox::News& news) {
  const Duration reach = kTimeToHandOver + 2 * shared_.survey_period.load();
  if (!held_ || paused_ || !news.standby_load ||
      !shared_.balancer.should_yield(*news.standby_load, settings_->lease + 2 * reach)) {
    return false;
  }
  log::info(fmt::format("{}: leaving the view to a worker that holds fewer", view_.name));
  let_go();
  standby_ = Standby::aside(now() + reach);
  return true;
}

// A tenant that is gone is no failure. The service soon retires its runners.
bool ViewRunner::has_left() try {
  if (!view_.is_tenants() || poller_.source().was_unreachable() || !admin::has_left(poller_, view_)) {
    return false;
  }
  let_go();
  standby_.reset();
  reporter_.forget_failure();
  return true;
} catch (const mongo::Error&) {
  return false;
}

Duration ViewRunner::keep_view(const control::ServiceRequests& requests) {
  const control::Job* job = held_ ? requests.next_job() : nullptr;
  if (job != nullptr && turn_->enter_slow_lane()) {
    begin_other_work();
    if (reconciler_) reconciler_->abandon();
    if (const auto outcome = admin::run_job(refresher_.value(), *job)) report(*outcome);
    mailbox_.ask_for_look();
    return {};
  }
  const auto time_to_reconcile = [&] {
    return reconciler_ && held_ && !reporter_.is_failing() ? reconciler_->time_left(now()) : kNever;
  };
  if (paused_) return job != nullptr ? kRetry : kNever;
  if (time_to_reconcile() <= Duration::zero() && turn_->enter_slow_lane()) {
    reconcile();
  } else if (schedule_.time_left(now(), mailbox_.has_change()) <= Duration::zero() && hold()) {
    if (needs_slow_lane_ && !turn_->enter_slow_lane()) return {};
    refresh();
  }
  return std::min(schedule_.time_left(now(), false),
                  job != nullptr ? kRetry : std::max(time_to_reconcile(), Duration(1)));
}

bool ViewRunner::hold() {
  if (!refresher_) {
    refresher_.emplace(
        connections_, *settings_, view_,
        refresh::ServiceHooks{shares_.value(), clusters_->heartbeat, [this] { note_holding(); },
                              [this](control::Mode mode) { postpone_if_slow(mode); }, shared_.views,
                              stop_.get_token()});
  }
  if (held_ && reconciler_ && !schedule_.goes_by_record()) return true;
  const preflight::Preflight& checked = refresher_->hold();
  if (!reconciler_) reconciler_.emplace(settings_, view_, checked, shared_.views, now());
  if (schedule_.resume(view_, checked, now())) return true;
  needs_slow_lane_ = false;
  failures_ = local_failures_ = 0;
  reporter_.note_recovery();
  return false;
}

void ViewRunner::refresh() {
  const Duration began = now();
  const bool is_first = !std::exchange(has_refreshed_, true);
  const Pace busy = mailbox_.begin_refresh() ? Pace::continuous_busy : Pace::continuous_idle;
  needs_slow_lane_ = false;
  const control::Outcome outcome =
      refresher_.value().refresh({.pace = !is_first && schedule_.is_continuous() ? busy : Pace::single});
  const preflight::Preflight& checked = refresher_->checked().value();
  const plan::Plan& plan = checked.source.plan;

  const Duration among_others = idle_interval_among(shared_.views, view_.name);
  schedule_.follow(view_, checked,
                   refresher_->idle_view() ? among_others : polling_interval(view_, plan, among_others));
  schedule_.succeeded(began, now());
  if (outcome.clock_due) schedule_.bring_forward(began + *outcome.clock_due);
  // `full` cannot be postponed once it has begun.
  needs_slow_lane_ = plan.full() != nullptr && now() - began > kQuickTurn;
  reconciler_.value().note_refresh(outcome, plan, now());
  mailbox_.end_refresh(refresher_->idle_view());
  report(outcome);
}

// It may or may not refresh, so a continuous view has a refresh of its own right after it.
void ViewRunner::begin_other_work() {
  mailbox_.begin_refresh();
  if (schedule_.is_continuous()) schedule_.bring_forward(now());
}

void ViewRunner::reconcile() {
  begin_other_work();
  const auto look = reconciler_.value().take_step(
      refresher_.value(), [this](const control::Outcome& outcome) { report(outcome); }, clock_);
  if (!look) return;
  turn_->continue_with([look, &pool = shared_.pool, job = job_] {
    look();
    pool.wake(job, Lane::background);
  });
}

// A scan goes on from where it stopped. A backlog would be listed again, so it is not interrupted.
void ViewRunner::postpone_if_slow(control::Mode mode) {
  if (turn_->elapsed() < kQuickTurn || turn_->enter_slow_lane()) return;
  if (mode != control::Mode::build && mode != control::Mode::rescan) return;
  needs_slow_lane_ = true;
  throw Stopped();
}

void ViewRunner::note_holding() {
  const bool held = refresher_ && refresher_->lease() != nullptr;
  if (held != std::exchange(held_, held)) shared_.balancer.add(held ? 1 : -1);
  if (held && std::exchange(standby_, std::nullopt)) {
    log::info(fmt::format("{}: took the view over", view_.name));
  }
  failing_ = reporter_.is_failing();
  const bool is_working = held && !paused_ && !reporter_.is_failing() && failures_ == 0;
  mailbox_.set_interests(
      {.changes = is_working && schedule_.is_continuous(),
       .publications = standby_ && standby_->keeps_state(),
       // One that has stepped aside takes a view back only if no one else holds it.
       .offers_to_hold = standby_ && standby_->is_ready() && local_failures_ < kMostLocalFailures,
       .is_working = is_working});
  reporter_.note_holding(held);
}

void ViewRunner::report(const control::Outcome& outcome) {
  failures_ = local_failures_ = 0;
  last_refreshed_ = now();
  reporter_.note_work(outcome, schedule_.is_continuous());
}

Duration ViewRunner::handle_failure(const std::exception& error) {
  if (has_left()) return kNever;
  needs_slow_lane_ = false;
  // A tenant's database may be half way through being dropped.
  const bool is_quiet = failures_++ == 0 && view_.is_tenants();
  schedule_.failed(now());
  if (!is_quiet && reporter_.error() != error.what() && !held_) {
    admin::note_failure_to_start(poller_.target(), view_, error.what());
  }
  connections_.reconnect();
  poller_.reconnect();
  if (!is_quiet) reporter_.note_failure(error.what());
  local_failures_ = is_local(error) ? local_failures_ + 1 : 0;
  if (refresher_ && refresher_->lease() == nullptr) drop_refresher();  // a command may need the state folder
  if (refresher_ && local_failures_ >= kMostLocalFailures) {
    if (local_failures_ == kMostLocalFailures) {
      log::warn(fmt::format("{}: giving up the lease, since the trouble is this worker's own", view_.name));
    }
    drop_refresher();
    standby_ = Standby::aside(now() + kTimeAside + 2 * shared_.survey_period.load());
  }
  return schedule_.time_left(now(), false);
}

void ViewRunner::drop_refresher() {
  reconciler_.reset();
  if (refresher_) refresher_->give_up_lease(poller_.target());
  refresher_.reset();
  has_refreshed_ = false;
}

void ViewRunner::let_go() {
  drop_refresher();
  schedule_ = {};
  needs_slow_lane_ = false;
}

}  // namespace viewtide::service

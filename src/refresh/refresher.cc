#include "refresh/refresher.h"

#include <fmt/core.h>

#include <utility>

#include "base/log.h"
#include "base/pause_point.h"
#include "base/text.h"
#include "control/feed.h"
#include "control/history.h"
#include "detect/change_stream.h"
#include "evaluate/server_evaluator.h"
#include "preflight/target_check.h"
#include "publish/collection_target.h"
#include "publish/merge.h"
#include "refresh/retry.h"
#include "strategy/bucket/bucket_strategy.h"
#include "strategy/delta/delta_strategy.h"
#include "strategy/full/full_strategy.h"

namespace viewtide::refresh {
namespace {

using Pace = control::Request::Pace;

constexpr Duration kTrustedFor = std::chrono::seconds(1);
constexpr Duration kContinuousHistoryInterval = std::chrono::seconds(10);

std::string_view layout_of(const plan::Plan& plan) {
  return plan.delta() != nullptr ? std::string_view(plan.delta()->dataflow.digest) : "";
}

}  // namespace

Refresher::Refresher(config::Connections& connections, const config::Config& config, const config::View& view,
                     std::optional<ServiceHooks> hooks)
    : connections_(connections),
      config_(config),
      view_(view),
      hooks_(std::move(hooks)),
      id_(control::RecordId::of(view)),
      workspace_(config.state_dir, id_,
                 hooks_ ? strategy::Workspace::Use::many_refreshes : strategy::Workspace::Use::one_refresh) {}

control::Outcome Refresher::refresh(const control::Request& request) {
  outcome_ = {.drift = request.drift};
  attempt([&] { refresh_once(request); });
  if (hooks_) {
    idle_view_ =
        IdleView::of(view_, checked_.value(), outcome_, {fence_.value().epoch(), fence_->sequence()});
  }
  unrecorded_.absorb(outcome_);
  const bool routine = request.pace != Pace::single &&
                       (outcome_.mode == control::Mode::idle || outcome_.mode == control::Mode::incremental);
  const bool due = unrecorded_.mode != control::Mode::idle &&
                   (!since_recorded_ || since_recorded_->elapsed() >= kContinuousHistoryInterval);
  if (!routine || due) add_to_history({});
  return outcome_;
}

const preflight::Preflight& Refresher::hold() {
  outcome_ = {};
  attempt([&] {
    workspace_.prepare();
    check({});
    if (!take_lease()) lease_->renew();
  });
  return checked_.value();
}

void Refresher::attempt(const std::function<void()>& work) {
  const Stopwatch watch;
  idle_view_.reset();
  const auto fail = [&](std::string_view state, const std::exception& error) {
    outcome_.seconds = watch.seconds();
    note_failure(state, error);
  };
  try {
    with_retries(connections_, view_.name, [&] {
      try {
        work();
      } catch (const std::exception& error) {
        workspace_.close();
        has_failed_ = true;
        const auto* from_server = dynamic_cast<const mongo::Error*>(&error);
        may_have_left_transaction_ |=
            from_server != nullptr && from_server->fault() != mongo::Fault::rejected;
        throw;
      }
    });
  } catch (const HeldElsewhere&) {
    fence_.reset();
    lease_.reset();
    throw;
  } catch (const Stopped&) {
    throw;
  } catch (const Blocked& error) {
    fail("blocked", error);
    throw;
  } catch (const std::exception& error) {
    fail("failed", error);
    throw;
  }
  outcome_.seconds = watch.seconds();
}

void Refresher::reconnect() {
  connections_.reconnect();
  has_failed_ = true;
}

void Refresher::close_state() noexcept try {
  workspace_.put_away();
} catch (const std::exception&) {  // the next refresh meets the same trouble, and reports it
}

void Refresher::replace_state(const std::string& state_dir) {
  workspace_.replace_state(state::Folder(state_dir, id_.database, id_.view).store_path());
}

void Refresher::refresh_once(const control::Request& request) {
  // 1. Check, and write nothing yet. Meanwhile another thread opens the local state.
  workspace_.prepare();
  const preflight::Preflight& checked = check(request);
  const preflight::SourceInfo& source = checked.source;

  // 2. Fix the read point, which is the end of this refresh's slice.
  detect::ReadPoint point(connections_.source(), source.catalog, source.plan);
  fix_point(point, request);
  pause_point("slice_fixed");

  // 3. Take the lease, and fence off whoever had it before.
  raise_fence(request, take_lease());
  pause_point("leased");
  if (view_.feed && !may_skip_checks(request)) {
    control::keep_feed_for(connections_.target(), id_, *view_.feed);
  }

  control::Quarantine quarantine(view_.on_error);
  const auto evaluator = evaluate::make_server_evaluator(connections_, point, source.catalog, source.plan);
  publish::Checkpointer checkpointer(connections_, view_, checked, request, point, permit(request),
                                     quarantine);
  const auto target_tracker = follow_target(point, request);
  publish::CollectionTarget target(connections_, view_, checked, request, *evaluator, checkpointer,
                                   target_tracker.get(), quarantine, outcome_.rows);
  const auto trackers = follow_inputs(point, request, checkpointer);
  outcome_.strategy = source.plan.strategy();
  note_slice_end(point, trackers.get());
  outcome_.odd_stamps = odd_stamp_report_.update(view_.name, trackers.get(), checkpointer);
  if (source.plan.delta() == nullptr) workspace_.erase_state();  // from a time when the view ran as `delta`
  const auto make_strategy = [&]() -> std::unique_ptr<strategy::Strategy> {
    if (source.plan.delta() != nullptr) {
      return std::make_unique<strategy::DeltaStrategy>(view_, source, request, workspace_, *trackers,
                                                       *evaluator, checkpointer, target, quarantine,
                                                       outcome_);
    }
    if (source.plan.bucket() != nullptr) {
      return std::make_unique<strategy::BucketStrategy>(view_, source, checked.freezing, request.backfill,
                                                        *trackers, *evaluator, checkpointer, target,
                                                        quarantine, outcome_);
    }
    return std::make_unique<strategy::FullStrategy>(view_, source, workspace_.folder(), trackers.get(),
                                                    *evaluator, checkpointer, target, quarantine, outcome_);
  };

  with_rescan_fallback(request.rescan, point, checkpointer,
                       [&](std::optional<control::RescanReason>& reason) {
                         const auto strategy = make_strategy();
                         // 4. Detect what has changed, evaluate it on the server, and apply the results.
                         strategy::catch_up(*strategy, reason);

                         // 5. Publish the rows, and the checkpoint with them.
                         strategy->publish();
                       });

  if (checkpointer.feed().begins_again()) {
    log::warn(
        fmt::format("{}: its feed begins again, because the target, its key or what the view owns there is "
                    "new. Whoever reads the feed has to copy the view again",
                    view_.name));
  }
  if (request.read_at && point.time() == request.read_at) {
    outcome_.drift = {.extra = outcome_.rows.deleted, .different = outcome_.rows.written};
  }

  // Only `delta` follows a point that advances.
  if (source.plan.delta() != nullptr) note_slice_end(point, trackers.get());
  if (!point.reads_snapshots()) outcome_.read_at.reset();
  outcome_.quarantined = static_cast<int64_t>(quarantine.size());
  const bool scanned = outcome_.mode == control::Mode::build || outcome_.mode == control::Mode::rescan;
  if (scanned || !workspace_.stays_open()) workspace_.close();  // a scan leaves large buffers behind
}

void Refresher::fix_point(detect::ReadPoint& point, const control::Request& request) {
  const auto& record = checked_.value().target_info.record;
  if (request.read_at && record) {
    point.go_back_to(*request.read_at, record->refreshed_at.value_or(point.as_of()));
    if (record->instant) point.set_instant(*record->instant);
  } else if (hooks_) {
    hooks_->shares.of_inputs.rewind_if_busy(point, record, may_skip_checks(request));
  }
}

// Without a sweep, nothing would find the deletes whose tombstones expired while the state lay unused.
publish::Permit Refresher::permit(const control::Request& request) {
  const auto check = [this] {
    lease_->check();
    if (hooks_) hooks_->between_steps(outcome_.mode);
  };
  const bool is_warm = hooks_ && config_.standby == config::Standby::warm &&
                       checked_.value().source.plan.sweeps_every_watermark();
  std::function<void()> make_room;
  if (hooks_ && hooks_->views > 1) {
    make_room = [this] { hooks_.value().shares.of_target.let_streams_catch_up(); };
  }
  return {&fence_.value(), check, make_room, is_warm || request.has_spare_state};
}

bool Refresher::may_skip_checks(const control::Request& request) const {
  return request.pace == Pace::continuous_busy && !has_failed_ && workspace_.is_open() &&
         checked_.value().source.upstream.has_no_upstream_view();
}

// Under a run of changes, round trips are most of a refresh, and what it publishes is checked against the
// catalog anyway.
const preflight::Preflight& Refresher::check(const control::Request& request) {
  if (may_skip_checks(request) && since_checked_.elapsed() < kTrustedFor) {
    checked_.value().source.catalog.deployment = mongo::describe_deployment(connections_.source());
    checked_->target_info.record = control::read_record(connections_.target(), id_);
    if (const auto& record = checked_->target_info.record;
        record && fence_ && record->epoch == fence_->epoch()) {
      checked_->owns =
          preflight::ownership_so_far(connections_.target(), checked_->source.plan, checked_->target_info);
      return *checked_;
    }
  }
  const Duration configured_for = config_.since_loaded.elapsed();
  preflight::TargetInfo target_info = preflight::inspect_target(connections_.target(), view_);
  if (target_info.record) epoch_ = target_info.record->epoch;
  preflight::Preflight checked =
      preflight::run_preflight(connections_, view_, std::move(target_info), request, configured_for);
  // The open state is laid out for the plan that it was opened with.
  if (checked_ && (checked_->source.plan.definition != checked.source.plan.definition ||
                   layout_of(checked_->source.plan) != layout_of(checked.source.plan) ||
                   checked_->source.identity != checked.source.identity)) {
    workspace_.close();
    fence_.reset();
  }
  checked_ = std::move(checked);
  since_checked_ = {};
  return *checked_;
}

// The old lease is given up only once the new one has replaced it, so that a failure does not invite a
// takeover.
bool Refresher::take_lease() {
  mongo::Client& writer = connections_.target();
  const bool taking = lease() == nullptr || may_have_left_transaction_;
  if (taking) {
    fence_.reset();
    lease_ = std::make_unique<control::Lease>(
        writer, id_, workspace_.folder().identity(),
        hooks_ ? hooks_->heartbeat : std::make_shared<control::Heartbeat>(writer.uri(), config_.lease),
        hooks_ ? control::Holder::service : control::Holder::command, stop());
    may_have_left_transaction_ = false;
    if (hooks_) hooks_->on_lease();
  }
  lease_->name_session();
  lease_->check();
  return taking;
}

void Refresher::raise_fence(const control::Request& request, bool has_new_lease) {
  mongo::Client& writer = connections_.target();
  const preflight::Preflight& checked = checked_.value();
  const std::optional<control::Record>& record = checked.target_info.record;
  if (std::exchange(has_failed_, false)) fence_.reset();

  const plan::Plan& plan = checked.source.plan;
  if (request.pace != Pace::single && plan.bucket() == nullptr && fence_ && record &&
      record->epoch == fence_->epoch()) {
    return;
  }

  if (!has_new_lease) lease_->renew();  // another worker may have had it since the last heartbeat
  const bool was_merging = record && record->merging;
  fence_.emplace(writer, checked.target_info.deployment, id_, *lease_, record,
                 control::Claim{plan.writes.footprint, plan.definition, name_of(plan.strategy()),
                                checked.adopting, was_merging || plan.bucket() != nullptr, plan.as_written,
                                checked.configured_at, plan.reason, view_.feed.has_value()});
  epoch_ = fence_->epoch();
  if (was_merging) publish::stop_merges(writer, id_);
  // Of two views that claim the same thing at once, the later to write its record now sees the other.
  if (preflight::has_new_claim(plan, checked.target_info)) {
    preflight::check_other_views(writer, view_, plan.writes.footprint);
  }
}

// A majority write of ours moves the oplog much sooner than a read does, if it goes to the same one.
void Refresher::push_oplog(mongo::Client& client, const detect::StreamFilter& filter,
                           const control::Request& request) {
  const bool is_target = &client == &connections_.target();
  const mongo::Topology topology = is_target ? checked_.value().target_info.deployment.topology
                                             : checked_.value().source.catalog.deployment.topology;
  const bool by_writing =
      request.pace != Pace::continuous_idle && is_target && topology == mongo::Topology::replica_set;
  by_writing ? fence_.value().set(bson::doc()) : detect::push_oplog(client, topology, filter);
}

// Null for a view that owns whole rows, and where there is no change stream.
std::unique_ptr<detect::TargetTracker> Refresher::follow_target(const detect::ReadPoint& point,
                                                                const control::Request& request) {
  const preflight::Preflight& checked = checked_.value();
  const mongo::Deployment& deployment = checked.target_info.deployment;
  // With no inputs to follow, every row is compared at every refresh.
  if (!checked.owns.has_fields() || !deployment.has_oplog() ||
      checked.source.plan.detection == plan::Detection::none) {
    return nullptr;
  }
  mongo::Client& client = connections_.target();
  const auto shared_time = connections_.same_cluster() ? point.time() : std::nullopt;
  detect::TargetTracker::Share share;
  if (hooks_) {
    share = [&](const detect::Following& following, std::unique_ptr<detect::Tracker> own) {
      return hooks_.value().shares.of_target.follow(
          following, std::move(own),
          [this, &client, &request, filter = following.filter] { push_oplog(client, filter, request); });
    };
  }
  return std::make_unique<detect::TargetTracker>(
      client, deployment.topology, plan::Footprint{view_.target, checked.owns},
      detect::TargetTracker::Record{id_.collection("views"), id_.view},
      shared_time ? *shared_time : detect::time_of_latest_write(client, view_.target), stop(), share);
}

// Null if they cannot be followed.
std::unique_ptr<detect::Trackers> Refresher::follow_inputs(detect::ReadPoint& point,
                                                           const control::Request& request,
                                                           const publish::Checkpointer& checkpointer) {
  const preflight::SourceInfo& source = checked_.value().source;
  if (source.plan.detection == plan::Detection::none) return nullptr;
  // Until an edit has been published in full, the checkpoint may be of another field.
  const bool continues =
      !checkpointer.reason_to_rescan() && checkpointer.record().finished && !request.rescan;
  const StreamUse use{hooks_ ? &hooks_->shares.of_inputs : nullptr,
                      [this, &request](const detect::StreamFilter& filter) {
                        push_oplog(connections_.source(), filter, request);
                      },
                      stop()};
  return std::make_unique<detect::Trackers>(
      point, source.catalog, source.plan, view_.batch_size,
      follow_input_stream(connections_.source(), view_, source, point, use),
      continues ? checkpointer.record().checkpoint : bson::Owned());
}

void Refresher::note_slice_end(const detect::ReadPoint& point, detect::Trackers* trackers) {
  if (trackers != nullptr) outcome_.slice_end = trackers->position();
  outcome_.as_of = std::min(point.as_of(), checked_.value().source.upstream.as_of);
  outcome_.read_at = point.reads_snapshots() ? point.time() : std::nullopt;
}

void Refresher::note_failure(std::string_view state, const std::exception& error) {
  // A standby's error is not recorded on the view, which another worker may be keeping well.
  if (epoch_ && (lease() != nullptr || !control::is_held(connections_.target(), id_))) {
    // A database that has been dropped must not come back for the sake of its history.
    if (!control::note_failure(connections_.target(), id_, *epoch_, state, error.what())) fence_.reset();
  }
  unrecorded_.absorb(outcome_);
  add_to_history(bson::Owned(error.what()));
}

// The history has one entry for each epoch, so this one ends here.
void Refresher::add_to_history(const bson::Owned& error) {
  const control::Outcome recorded = std::exchange(unrecorded_, {});
  if (!fence_) return;
  control::add_to_history(connections_.target(), id_, fence_->epoch(),
                          bson::with(recorded.to_bson(), "error", error));
  fence_.reset();
  if (recorded.mode == control::Mode::incremental) since_recorded_.emplace();
}

}  // namespace viewtide::refresh

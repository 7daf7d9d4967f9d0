#include "refresh/keeper.h"

#include <fmt/core.h>

#include <utility>

#include "base/log.h"
#include "base/pause_point.h"
#include "base/text.h"
#include "detect/change_stream.h"
#include "publish/history.h"
#include "publish/merge.h"
#include "refresh/retry.h"

namespace viewtide::refresh {
namespace {

using Pace = Request::Pace;

constexpr Duration kTrustedFor = std::chrono::seconds(1);
constexpr Duration kContinuousHistoryInterval = std::chrono::seconds(10);

}  // namespace

Keeper::Keeper(Connections& connections, const config::Config& config, const config::View& view,
               std::optional<Residence> residence)
    : connections_(connections),
      config_(config),
      view_(view),
      residence_(std::move(residence)),
      id_(publish::RecordId::of(view)),
      workspace_(config.state_dir, id_,
                 residence_ ? Workspace::Use::many_refreshes : Workspace::Use::one_refresh) {
  if (residence_) stream_share_.emplace(residence_->streams, residence_->on_change);
}

Outcome Keeper::refresh(const Request& request) {
  const Stopwatch watch;
  outcome_ = {.drift = request.drift};
  const auto fail = [&](std::string_view state, const std::exception& error) {
    outcome_.seconds = watch.seconds();
    note_failure(state, error);
  };
  try {
    with_retries(connections_, view_.name, [&] { attempt(request); });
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
  unrecorded_.absorb(outcome_);
  const bool routine =
      request.pace != Pace::single && (outcome_.mode == Mode::idle || outcome_.mode == Mode::incremental);
  const bool due = unrecorded_.mode != Mode::idle &&
                   (!since_recorded_ || since_recorded_->elapsed() >= kContinuousHistoryInterval);
  if (!routine || due) add_to_history({});
  return outcome_;
}

void Keeper::reconnect() {
  connections_.reconnect();
  lease_is_sound_ = false;
}

void Keeper::attempt(const Request& request) try {
  workspace_.prepare();
  admit_again(request);
  const Source& source = admission_.value().source;
  detect::ReadPoint point(connections_.source(), source.catalog, source.plan);
  if (const auto& record = admission_->destination.record; stream_share_) {
    stream_share_->keep_pace(point, record ? bson::Value(record->checkpoint) : bson::Value(),
                             record && is_hurried(request));
  }
  pause_point("slice_fixed");
  take_view(request);
  pause_point("leased");
  run_strategy(point, request);
  // A scan leaves large buffers behind.
  if (!workspace_.stays_open() || outcome_.mode == Mode::build || outcome_.mode == Mode::rescan) {
    workspace_.close();
  }
} catch (...) {
  workspace_.close();
  lease_is_sound_ = false;
  throw;
}

bool Keeper::is_hurried(const Request& request) const {
  return request.pace == Pace::continuous_busy && lease_is_sound_ && workspace_.is_open() &&
         admission_.value().source.upstream.is_of_no_view();
}

// Under a run of changes, round trips are most of a refresh, and what it publishes is checked against the
// catalog anyway.
void Keeper::admit_again(const Request& request) {
  if (is_hurried(request) && since_admitted_.elapsed() < kTrustedFor) {
    admission_.value().source.catalog.deployment = mongo::describe_deployment(connections_.source());
    admission_->destination.record = publish::read_record(connections_.target(), id_);
    if (const auto& record = admission_->destination.record;
        record && fence_ && record->epoch == fence_->epoch()) {
      return;
    }
  }
  const Duration configured_for = config_.since_loaded.elapsed();
  Destination destination = inspect_destination(connections_.target(), view_);
  if (destination.record) epoch_ = destination.record->epoch;
  Admission admission = admit(connections_, view_, std::move(destination), request, configured_for);
  // The open state is laid out for the plan that it was opened with.
  if (admission_ && (admission_->source.plan.definition != admission.source.plan.definition ||
                     admission_->source.plan.dataflow_digest != admission.source.plan.dataflow_digest ||
                     admission_->source.identity != admission.source.identity)) {
    workspace_.close();
    fence_.reset();
  }
  admission_ = std::move(admission);
  since_admitted_ = {};
}

// The old lease is given up only once the new one has replaced it, so that a failure does not invite a
// takeover.
void Keeper::take_view(const Request& request) {
  mongo::Client& writer = connections_.target();
  const Admission& admission = admission_.value();
  const std::optional<publish::Record>& record = admission.destination.record;
  const bool taking = lease() == nullptr || !lease_is_sound_;
  if (taking) {
    fence_.reset();
    lease_ = std::make_unique<publish::Lease>(
        writer, id_, workspace_.folder().identity(), config_.lease,
        residence_ ? publish::Holder::service : publish::Holder::command, stop());
    lease_is_sound_ = true;
    if (residence_) residence_->on_lease();
  }
  lease_->check();

  const plan::Plan& plan = admission.source.plan;
  if (request.pace != Pace::single && !plan.buckets && fence_ && record && record->epoch == fence_->epoch()) {
    return;
  }

  if (!taking) lease_->renew();  // another worker may have had it since the last heartbeat
  const bool was_merging = record && record->merging;
  fence_.emplace(
      writer, admission.destination.deployment, id_, *lease_, record,
      publish::Claim{view_.target.collection, plan.definition, name_of(plan.strategy), admission.adopting,
                     was_merging || plan.buckets, plan.as_written, admission.configured_at});
  epoch_ = fence_->epoch();
  if (was_merging) publish::stop_merges(writer, id_);
}

std::unique_ptr<detect::Tracker> Keeper::follow_stream(const detect::ReadPoint& point,
                                                       const Request& request) {
  const Source& source = admission_.value().source;
  const detect::Interest interest = detect::Interest::of(source.catalog, source.plan);
  auto own = interest.collections.empty()
                 ? nullptr
                 : detect::make_stream_tracker(connections_.source(), source.catalog, source.plan, point,
                                               view_.batch_size, stop());
  if (!stream_share_) return own;
  // A majority write of ours moves the oplog much sooner than a read does, if it goes to the same one.
  const bool by_writing = request.pace != Pace::continuous_idle && connections_.same_cluster() &&
                          source.catalog.deployment.topology == mongo::Topology::replica_set;
  return stream_share_->follow(source, std::move(own), [this, by_writing, interest] {
    by_writing ? fence_.value().set(bson::doc()) : detect::push_oplog(connections_.source(), interest);
  });
}

void Keeper::run_strategy(detect::ReadPoint& point, const Request& request) {
  const Source& source = admission_.value().source;
  const Freezing& freezing = admission_->freezing;
  const plan::Plan& plan = source.plan;
  publish::Quarantine quarantine(view_.on_error);
  Delivery delivery(connections_, view_, *admission_, request, point, fence_.value(), quarantine,
                    outcome_.rows);
  if (request.stretch) delivery.note("backfill", request.stretch->progress);

  if (request.drift) delivery.note("reconciledAt", point.as_of());
  delivery.note("freezing", freezing.for_record);

  std::unique_ptr<detect::Trackers> trackers;
  if (plan.detection != plan::Detection::none) {
    // Until an edit has been published in full, the checkpoint may be of another field.
    const bool continues = !delivery.doubt() && delivery.record().settled && !request.rescan;
    trackers = std::make_unique<detect::Trackers>(point, source.catalog, plan, view_.batch_size,
                                                  follow_stream(point, request),
                                                  continues ? delivery.record().checkpoint : bson::Owned());
  }
  const auto note_end = [&] {
    if (trackers) outcome_.slice_end = trackers->position();
    outcome_.as_of = std::min(point.as_of(), source.upstream.as_of);
    outcome_.read_at = point.reads_snapshots() ? point.time() : std::nullopt;
  };
  outcome_.strategy = plan.strategy;
  note_end();
  outcome_.odd_stamps = odd_stamp_report_.update(view_.name, trackers.get(), delivery);

  const Attempt attempt{view_,
                        source,
                        workspace_,
                        connections_.source(),
                        connections_.second_source(),
                        point,
                        trackers.get(),
                        delivery,
                        quarantine,
                        request,
                        freezing,
                        outcome_};
  if (plan.strategy == plan::Strategy::delta) {
    refresh_by_delta(attempt);
    note_end();  // only `delta` follows the point when it advances
  } else {
    workspace_.erase_state();  // from a time when the view ran as `delta`
    plan.buckets ? refresh_by_buckets(attempt) : refresh_in_full(attempt);
    if (!point.reads_snapshots()) outcome_.read_at.reset();
  }
  outcome_.quarantined = static_cast<int64_t>(quarantine.size());
}

void Keeper::note_failure(std::string_view state, const std::exception& error) {
  // A standby's troubles are not the view's.
  if (epoch_ && (lease() != nullptr || !publish::is_held(connections_.target(), id_))) {
    publish::note_failure(connections_.target(), id_, *epoch_, state, error.what());
  }
  unrecorded_.absorb(outcome_);
  add_to_history(bson::Owned(error.what()));
}

// The history has one entry for each epoch, so this one ends here.
void Keeper::add_to_history(const bson::Owned& error) {
  const Outcome recorded = std::exchange(unrecorded_, {});
  if (!fence_) return;
  publish::add_to_history(connections_.target(), id_, fence_->epoch(),
                          bson::with(recorded.to_bson(), "error", error));
  fence_.reset();
  if (recorded.mode == Mode::incremental) since_recorded_.emplace();
}

}  // namespace viewtide::refresh

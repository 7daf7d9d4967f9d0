#include "strategy/delta/delta_strategy.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <utility>

#include "base/hash.h"
#include "base/log.h"
#include "base/pause_point.h"
#include "base/progress.h"
#include "detect/query_changes.h"
#include "state/layout.h"
#include "strategy/delta/propagation.h"
#include "strategy/delta/recomputation.h"
#include "strategy/delta/window_runs.h"

namespace viewtide::strategy {

using control::Mode;
using control::RescanCause;
using control::RescanReason;
using Phase = LocalCheckpoint::Phase;

DeltaStrategy::DeltaStrategy(const config::View& view, const preflight::SourceInfo& source,
                             const control::Request& request, Workspace& workspace, detect::Tracker& tracker,
                             evaluate::Evaluator& evaluator, publish::Checkpointer& checkpointer,
                             publish::Target& target, control::Quarantine& quarantine,
                             control::Outcome& outcome)
    : view_(view),
      source_(source),
      request_(request),
      workspace_(workspace),
      tracker_(tracker),
      evaluator_(evaluator),
      checkpointer_(checkpointer),
      target_(target),
      quarantine_(quarantine),
      outcome_(outcome),
      backlog_(view, source.catalog, plan_.dataflow, evaluator) {
  quarantine.clear();
}

std::optional<RescanReason> DeltaStrategy::reason_to_rescan() {
  prefetch_changes();
  auto of_target = checkpointer_.reason_to_rescan();
  if (const auto of_state = reason_to_distrust_state()) return of_target.value_or(*of_state);
  const LocalCheckpoint& local = state().checkpoint();
  const control::Record& record = checkpointer_.record();
  skip_idle_span();
  // The record vouches only for what has been published.
  if (!is_following() || local.read_through != record.checkpoint) {
    if (auto restored = checkpointer_.find_restore_since(local.provenance)) return restored;
  }
  if (is_following() && (of_target || has_written_target())) return of_target;
  // Until its first row is published, the state depends on the source alone.
  const bool takes_over = checkpointer_.permit().takes_over_warm;
  if (local.repairs != record.repairs || (is_following() && !takes_over)) {
    return RescanReason{RescanCause::state,
                        "the local state is not the one that the target was last written from"};
  }
  is_taking_over_ = takes_over;
  return std::nullopt;
}

bool DeltaStrategy::has_written_target() const {
  const LocalCheckpoint& local = state().checkpoint();
  const control::Record& record = checkpointer_.record();
  return (record.contents.version == local.version || record.contents.version == local.version_before) &&
         record.sequence >= state().dataflow().outbox().acknowledged_sequence();
}

// The record's checkpoint may have moved on from ours with no refresh, since there was no change.
void DeltaStrategy::skip_idle_span() {
  LocalCheckpoint& local = state().checkpoint();
  const control::Record& record = checkpointer_.record();
  const bson::Owned start = bson::doc("time", record.idle.from);
  if (is_following() && local.since == start && local.read_through == start &&
      record.checkpoint == bson::doc("time", record.idle.to)) {
    local.since = local.read_through = record.checkpoint;
  }
}

// Lists changes while the state is being opened, which takes about as long.
void DeltaStrategy::prefetch_changes() {
  const control::Record& record = checkpointer_.record();
  if (!workspace_.is_opening() || !record.finished || checkpointer_.reason_to_rescan()) return;
  // A scan that was cut short has left the record's checkpoint behind.
  const auto worth = [this, &record]() -> std::optional<Duration> {
    skip_idle_span();
    if (state().checkpoint().since != record.checkpoint) return Duration::zero();
    return listing_time_limit();
  };
  prefetched_ = {tracker_, {record.checkpoint, tracker_.position(), worth}};
}

std::optional<RescanReason> DeltaStrategy::reason_to_distrust_state() const {
  const LocalCheckpoint& local = state().checkpoint();
  const auto because = [](std::string text) { return RescanReason{RescanCause::state, std::move(text)}; };
  if (local.format == 0) return because("there is no local state");
  if (local.format != state::kFormat) {
    return because(fmt::format("the local state was written by {} release",
                               local.format > state::kFormat ? "a newer" : "an older"));
  }
  if (local.definition != source_.plan.definition || local.inputs != source_.identity) {
    return because("the local state is of another definition or source");
  }
  if (local.plan != plan_.dataflow.digest && !(plan_.fallback && local.plan == plan_.fallback->digest)) {
    return because("the local state is laid out for another plan of the same pipeline");
  }
  if (local.collation_keys != source_.catalog.collation_keys) {
    return because("the server makes other keys for the collation than it did");
  }
  return std::nullopt;
}

void DeltaStrategy::start_rescan(const RescanReason& reason) {
  if (checkpointer_.is_standby()) {
    log::info(fmt::format("{}: reading the source into a spare state, because {}", view_.name, reason.text));
  } else if (!checkpointer_.is_first()) {
    log_rescan(view_, reason);
  }
  if (reason.cause == RescanCause::requested || reason.cause == RescanCause::drift) {
    checkpointer_.announce_repair();
  }
  prefetched_ = {};
  workspace_.erase_state();
  backlog_.restart();
  workspace_.open(source_,
                  reason.cause == RescanCause::join ? plan::JoinsRun::on_server : plan::JoinsRun::stored);
  state().checkpoint() = {.format = state::kFormat,
                          .definition = source_.plan.definition,
                          .plan = steps().digest,
                          .collation_keys = source_.catalog.collation_keys.value(),
                          .inputs = source_.identity,
                          .provenance = checkpointer_.provenance(),
                          .reason = reason,
                          .since = tracker_.position(),
                          .read_through = tracker_.position(),
                          .repairs = checkpointer_.record().repairs,
                          .is_from_reconciliation = request_.has_spare_state};
  checkpointer_.note_sweep();
  state().dataflow().start();
  state().commit();
}

// Before the first pass.
void DeltaStrategy::begin() {
  LocalCheckpoint& local = state().checkpoint();
  outcome_.slice_start = is_following() ? local.since : bson::Owned();
  if (!is_following() && checkpointer_.is_standby()) {
    outcome_.mode = Mode::rescan;
  } else if (!is_following()) {
    checkpointer_.take_note_of(local.reason);  // the scan may have been started by an earlier refresh
    announce_scan(checkpointer_.is_first() ? Mode::build : Mode::rescan, local.reason, checkpointer_,
                  outcome_);
  }
  const StepContext& context = context_.emplace(
      StepContext{view_, source_.catalog, steps(), evaluator_, state(), checkpointer_, quarantine_});
  // The record says when its holder last swept, which tells nothing about other local state.
  const bool sweep_is_due = is_taking_over_ ? !checkpointer_.is_standby() : checkpointer_.sweep_is_due();
  state().dataflow().failures().load();
  for (size_t step = 0; step < steps().steps.size(); ++step) {
    auto& source = sources_.emplace_back();
    const auto input = steps().steps[step].input;
    if (!input || steps().steps[step].is_run_by_another) continue;
    outcome_.changes += state().dataflow().dirty(step).count();  // left by a refresh that did not finish
    const auto& watermark = source_.plan.watermarks.at(*input);
    source =
        std::make_unique<SourceStep>(context, step, sweep_is_due && watermark && watermark->sweep, outcome_);
  }
  retry_failures();
  if (sweep_is_due) checkpointer_.note_sweep();
  if (const auto& range = request_.backfill) {
    local.repairs = checkpointer_.announce_repair();
    mark_dirty(*detect::list_by_queries(
        evaluator_.point(), {{source_.plan.whole.source, range->filter(view_)}}, view_.batch_size));
  }
  listed_through_ = local.since;
  // A view that keeps failing has to get on in the oplog all the same.
  const control::Record& record = checkpointer_.record();
  if (is_following() && local.read_through == record.checkpoint && record.error.empty()) held_bytes_ = 0;
}

void DeltaStrategy::retry_failures() {
  failing_versions_.emplace(context_.value(), source_.plan.watermarks)
      .find_changed([&](size_t step, bson::Value id) { sources_[step]->mark_dirty(id); });
  if (!request_.retries_quarantine && (!is_taking_over_ || checkpointer_.is_standby())) return;
  dataflow::Dataflow& dataflow = state().dataflow();
  dataflow.failures().for_each([&](const dataflow::Failure& failure) {
    const auto& source = sources_[failure.step];
    source && !failure.is_of_partition ? source->mark_dirty(failure.id) : dataflow.retry(failure);
  });
}

void DeltaStrategy::detect() {
  if (!context_) begin();
  LocalCheckpoint& local = state().checkpoint();
  scanned_before_pass_ = {local.scan_step, local.scanned};
  const bson::Owned end = tracker_.position();
  pass_.emplace(evaluator_.point());
  if (end != listed_through_) {
    mark_dirty(
        *prefetched_.changes(tracker_, {listed_through_, end, [this] { return listing_time_limit(); }}));
  }
  local.read_through = listed_through_ = end;
  if (held_bytes_.value_or(0) == 0) local.since = end;
  local.provenance = checkpointer_.provenance();
  state().commit();
  if (!steps().clocks.empty()) move_clocks();
}

// A document that crosses a boundary counts as a change.
void DeltaStrategy::move_clocks() {
  // Looking further ahead pays only where no change is likely to bring the next refresh first.
  const Duration ahead =
      request_.pace == control::Request::Pace::continuous_idle ? Duration(120'000) : Duration(3500);
  outcome_.changes += clocks_.emplace(evaluator_, steps(), ahead).move(state().dataflow());
  pause_point("clock_moved");
  if (may_rescan_instead()) {
    backlog_.throw_if_rescan_is_quicker(state().checkpoint(), outcome_.changes - repeated_);
  }
}

void DeltaStrategy::note_instant() {
  const Date instant = evaluator_.point().instant();
  outcome_.instant = instant;
  checkpointer_.note("instant", instant);
  checkpointer_.note("nextBoundary", nullptr);
  if (!clocks_ || !workspace_.stays_open() || !view_.is_continuous(plan::Strategy::delta)) {
    return;
  }
  const auto [length, ends_in_change] = clocks_->lull(state().dataflow());
  outcome_.clock_due = length + (ends_in_change ? ClockReading::kStep : Duration::zero());
  if (ends_in_change) checkpointer_.note("nextBoundary", instant + length);
}

void DeltaStrategy::mark_dirty(const detect::Change& change) {
  constexpr size_t kMostHeldBytes = size_t{2} << 20U;
  constexpr size_t kBytesPerHeld = 150;
  for (size_t step = 0; step < sources_.size(); ++step) {
    if (!sources_[step] || steps().steps[step].input != change.input) continue;
    held_bytes_ ? sources_[step]->hold_dirty(change.id) : sources_[step]->mark_dirty(change.id);
    if (held_bytes_) *held_bytes_ += kBytesPerHeld + 2 * change.id.bytes().size();
  }
  if (held_bytes_ <= kMostHeldBytes) return;
  for (const auto& source : sources_) {
    if (source) source->store_held();
  }
  held_bytes_.reset();
}

void DeltaStrategy::mark_dirty(detect::ChangeCursor& changes) {
  Progress progress(view_.name + ": listing", "changes", 0);
  for (auto batch = changes.next(); !batch.empty(); batch = changes.next()) {
    pause_point("detected");
    checkpointer_.permit().check();
    for (const detect::Change& change : batch) mark_dirty(change);
    state().store().commit_if_large();
    outcome_.changes += std::ssize(batch);
    repeated_ += std::ranges::count_if(batch, &detect::Change::repeated);
    backlog_.note_listed();
    if (may_rescan_instead()) {
      backlog_.throw_if_rescan_is_quicker(state().checkpoint(), outcome_.changes - repeated_);
    }
    progress.advance(std::ssize(batch));
  }
}

std::optional<Duration> DeltaStrategy::listing_time_limit() {
  const auto own_rows = may_rescan_instead() ? checkpointer_.rows_written_by_views() : std::nullopt;
  return own_rows ? std::optional(backlog_.listing_time_limit(state().checkpoint(), *own_rows))
                  : std::nullopt;
}

bool DeltaStrategy::evaluate_and_apply() {
  while (pass_.value().is_current() && run_steps()) {
    if (state().dataflow().dirty_by_failures()) continue;
    context_.value().fill_quarantine();
    failing_versions_.value().note();
    state().store().commit();
    state().checkpoint().since = listed_through_;
    return true;
  }
  note_that_point_moved();
  return false;
}

// Each step hands its results to an operator, and the step after it reads what that operator has changed. The
// last operator's changes are the outbox. False if the read point moved on the way.
bool DeltaStrategy::run_steps() {
  const StepContext& context = context_.value();
  const Pass& pass = pass_.value();
  dataflow::Dataflow& dataflow = state().dataflow();
  const std::vector<plan::Step>& steps = context.plan.steps;

  if (std::ranges::any_of(sources_,
                          [](const auto& source) { return source && source->may_change_a_join(); })) {
    dataflow.retry_deferred_failures();
  }
  for (size_t step = 0; step < steps.size() && !dataflow.bypasses(step); ++step) {
    sources_[step] ? sources_[step]->run(pass) : propagate(context, pass, step);
    if (!pass.is_current()) return false;
    const size_t op = steps[step].op;
    if (step + 1 < steps.size() && steps[step + 1].op == op) continue;
    while (dataflow.catch_up(op)) {
      pause_point("caught_up");
      checkpointer_.permit().check();
    }
    const auto& kind = context.plan.operators[op].kind;
    if (std::holds_alternative<plan::ServerJoin>(kind)) dataflow.dirty_matching_rows(op);
    if (std::holds_alternative<plan::Partitions>(kind)) recompute(context, steps[step]);
    if (std::holds_alternative<plan::Window>(kind)) recompute_window(context, step);
  }
  if (Phase& phase = state().checkpoint().phase; phase == Phase::scanning) phase = Phase::scanned;
  return true;
}

// A pass that gets no further with a scan is one in which the changes alone outlasted the snapshot.
void DeltaStrategy::note_that_point_moved() {
  constexpr int kMostFruitlessPasses = 10;
  pause_point("point_moved");
  const LocalCheckpoint& local = state().checkpoint();
  fruitless_passes_ =
      scanned_before_pass_ == std::pair(local.scan_step, local.scanned) ? fruitless_passes_ + 1 : 0;
  if (fruitless_passes_ < kMostFruitlessPasses) return;
  throw Error(
      "changes keep coming faster than they can be read within the server's snapshot window; try again, or "
      "shorten the `lookback`");
}

void DeltaStrategy::publish() {
  dataflow::Outbox& outbox = state().dataflow().outbox();
  if (outcome_.mode == Mode::idle && (outcome_.changes + outcome_.documents_read > 0 || !outbox.empty())) {
    outcome_.mode = Mode::incremental;
  }
  if (is_following()) add_overwritten_rows(outbox);
  if (plan_.reads_clock) note_instant();
  const publish::Checkpoint checkpoint{evaluator_.point().as_of(), state().checkpoint().since};
  const bool is_idle =
      outcome_.mode == Mode::idle && outbox.empty() && checkpointer_.record().finished && !is_taking_over_;
  is_idle ? target_.commit(checkpoint) : publish_outbox(checkpoint);
  if (outcome_.mode == Mode::idle && outcome_.rows.written + outcome_.rows.deleted > 0) {
    outcome_.mode = Mode::incremental;
  }
  // A rescan meets every frozen row whose documents have expired, which is no news.
  if (outcome_.mode == Mode::incremental && outcome_.rows.frozen > 0 && !is_taking_over_) {
    outcome_.late_changes = outcome_.rows.frozen;
    checkpointer_.fence().set(
        bson::doc("lateChanges", checkpointer_.record().late_changes + outcome_.late_changes));
  }
  state().store().compact_if_worthwhile();
  if (!workspace_.stays_open()) state().store().finish_flushing_log();
}

void DeltaStrategy::keep_unpublished() {
  LocalCheckpoint& local = state().checkpoint();
  local.phase = Phase::following;
  local.version_before = local.version = random_token();
  backlog_.measure(outcome_, local);
  state().commit();
  // A takeover puts every row into the outbox anyway.
  state().dataflow().outbox().acknowledge_all(0, {});
  state().store().compact_if_worthwhile();
}

// Local state has those rows, so mending them reads none of the source. Another worker may have written any.
void DeltaStrategy::add_overwritten_rows(dataflow::Outbox& outbox) {
  const auto overwrites = is_taking_over_ ? std::nullopt : target_.find_overwrites();
  if (overwrites && overwrites->empty()) return;
  if (!overwrites) {
    outbox.add_every_row();
    outbox.commit();
    return target_.compare(outbox);
  }
  std::vector<bson::Value> keys(overwrites->size());
  std::ranges::transform(*overwrites, keys.begin(), &publish::Overwrite::key_values);
  outbox.row_key().collation().expect(keys);
  for (const publish::Overwrite& overwrite : *overwrites) {
    if (overwrite.key_values.present()) outbox.add_key(overwrite.key_values);
    if (overwrite.may_have_had_another_key) outbox.add_former_row_of(overwrite.id);
  }
  outbox.commit();
}

void DeltaStrategy::publish_outbox(const publish::Checkpoint& checkpoint) {
  LocalState& local_state = state();
  LocalCheckpoint& local = local_state.checkpoint();
  dataflow::Outbox& outbox = local_state.dataflow().outbox();
  if (!is_following()) target_.compare(outbox);

  // A new target takes its rows out of the outbox only at the end, so a crash before then loses no scan.
  const bool creating = !target_.exists();
  if (!creating) local.phase = Phase::following;
  // The outbox is committed before any of it is written. Otherwise a row that is published, and changes back
  // after a crash, would look unchanged.
  local.version_before = checkpointer_.record().contents.version;
  local.version = random_token();
  local_state.commit();
  pause_point("outbox_durable");
  // Until the sync, a power cut can leave the state at a version that the record has left behind, which costs
  // a rescan.
  auto saving = std::async(std::launch::async, [&] {
    if (request_.pace != control::Request::Pace::continuous_busy) local_state.store().sync();
    // While the server writes the rows. Otherwise the next process would have to replay these commits.
    if (!workspace_.stays_open()) local_state.store().start_flushing_log();
  });

  target_.publish(outbox, local.version, checkpoint);

  saving.get();

  // Other workers' state may have the drift that has been mended. After a crash it is not known whether any
  // has.
  if (std::exchange(local.is_from_reconciliation, false) &&
      (!request_.has_spare_state || outcome_.rows.written + outcome_.rows.deleted > 0)) {
    local.repairs = checkpointer_.announce_repair();
  }
  local.phase = Phase::following;
  if (!is_taking_over_ || outcome_.mode != Mode::incremental) backlog_.measure(outcome_, local);
  local_state.commit();
  if (creating) {
    outbox.acknowledge_all(checkpointer_.fence().sequence(), quarantine_.ids(control::Rejection::Kind::row));
  }
  pause_point("outbox_cleared");
}

}  // namespace viewtide::strategy

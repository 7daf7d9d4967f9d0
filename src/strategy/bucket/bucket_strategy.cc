#include "strategy/bucket/bucket_strategy.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/pause_point.h"
#include "strategy/bucket/bucket_changes.h"

namespace viewtide::strategy {

using control::Mode;
using control::RescanCause;
using control::RescanReason;
using Guard = BucketScan::Guard;

BucketStrategy::BucketStrategy(const config::View& view, const preflight::SourceInfo& source,
                               const preflight::Freezing& freezing,
                               const std::optional<control::BackfillRange>& backfill,
                               detect::Trackers& trackers, evaluate::Evaluator& evaluator,
                               publish::Checkpointer& checkpointer, publish::Target& target,
                               control::Quarantine& quarantine, control::Outcome& outcome)
    : view_(view),
      freezing_(freezing),
      backfill_(backfill),
      trackers_(trackers),
      point_(evaluator.point()),
      checkpointer_(checkpointer),
      target_(target),
      quarantine_(quarantine),
      outcome_(outcome),
      source_(source.catalog.inputs.front(), source.plan, evaluator, quarantine) {}

BucketWriter BucketStrategy::writer_into(publish::QueryWriter& rows) {
  return {source_, rows, view_.batch_size, freezing_.cutoff, quarantine_, outcome_.rows};
}

BucketScan BucketStrategy::scan_by(BucketWriter& writer) {
  return {writer, target_, checkpointer_, quarantine_, outcome_.rows, cutoff_};
}

std::optional<RescanReason> BucketStrategy::reason_to_rescan() {
  if (auto reason = checkpointer_.reason_to_rescan()) return reason;
  if (checkpointer_.record().finished) return std::nullopt;
  return RescanReason{RescanCause::state, "the last rescan did not finish"};
}

void BucketStrategy::start_rescan(const RescanReason& reason) {
  // A first build that was cut short is still the first.
  const bool first = checkpointer_.is_first() || !checkpointer_.record().as_of;
  if (!first) log_rescan(view_, reason);
  announce_scan(first ? Mode::build : Mode::rescan, reason, checkpointer_, outcome_);
  checkpointer_.note_sweep();
  rescan_ = reason;
}

// A long backlog is written as it is listed, so that memory stays bounded.
void BucketStrategy::detect() try {
  const control::Record& record = checkpointer_.record();
  const BucketChanges changes(view_, source_, dirty_, outcome_);
  if (rescan_) {
    // Only for what is frozen: a rescan writes all the rest.
    if (cutoff_ && target_.exists()) changes.retry(record.quarantine, quarantine_);
    return;
  }
  outcome_.slice_start = record.checkpoint;
  target_.try_to_align_indexes();
  changes.retry(record.quarantine, quarantine_);
  const detect::Slice slice{record.checkpoint, checkpoint_.position};
  if (detect::WatermarkTracker* watermark = trackers_.watermarks().front().get()) {
    must_sweep_ = !changes.add_stamped(*watermark, point_, slice) || checkpointer_.sweep_is_due();
  } else {
    changes.add_streamed(trackers_, slice);
  }
  if (!must_sweep_ && target_.exists()) {
    const auto overwrites = target_.find_overwrites();
    must_sweep_ = !overwrites || !changes.add_overwritten(*overwrites, writer_.target());
  }
  pause_point("detected");
} catch (const detect::Discontinuity&) {
  outcome_.late_changes += dirty_.late_changes();  // the rescan will not see them again
  throw;
}

bool BucketStrategy::evaluate_and_apply() {
  if (!target_.exists()) return true;  // it is filled as it is created
  rescan_ ? rescan() : dirty_.flush();
  if (must_sweep_) {
    checkpointer_.note_sweep();
    scan_by(writer_).write(cutoff_, Guard::none);
  }
  if (backfill_) backfill();
  writer_.finish();
  outcome_.late_changes += dirty_.late_changes();
  if (!rescan_ && outcome_.changes + outcome_.rows.written + outcome_.rows.deleted > 0) {
    outcome_.mode = Mode::incremental;
  }
  return true;
}

void BucketStrategy::rescan() {
  const bool first = outcome_.mode == Mode::build;
  // An adoption puts its cutoff on record before its first write, and a build only after its last.
  const bool adopted =
      checkpointer_.is_adopting() || (!checkpointer_.is_first() && !checkpointer_.record().freezing.empty());
  BucketScan scan = scan_by(writer_);
  scan.write(first && !adopted ? std::nullopt : cutoff_, Guard::deletes);
  if (!cutoff_ || !(first ? adopted : rescan_->cause == RescanCause::target)) return;
  if (!first) {
    log::warn(
        fmt::format("{0}: frozen rows stay as the target now has them. If they are a backup's, `viewtide "
                    "backfill {0} --thaw` rewrites those that the source still covers",
                    view_.name));
  }
  scan.write_missing_history();
}

void BucketStrategy::backfill() {
  const control::BackfillRange& range = backfill_.value();
  DirtyBuckets dirty(writer_, range.thaw ? std::nullopt : cutoff_);
  BucketChanges(view_, source_, dirty, outcome_)
      .add_matching(range.filter(view_), DirtyBuckets::Why::changed);
  // A bucket that has lost all of its members shows only in the target.
  if (const auto& period = source_.plan().period; period && period->field == view_.time_field) {
    find_written_buckets(writer_, [&](plan::Bucket bucket) {
      if (bucket.start && *bucket.start < range.to.as_date() && bucket.end > range.from.as_date()) {
        dirty.add(std::move(bucket), DirtyBuckets::Why::changed);
      }
    });
  }
  dirty.flush();
  outcome_.late_changes += dirty.late_changes();
}

void BucketStrategy::publish() {
  if (!target_.exists()) {
    return target_.create(checkpoint_, [&](publish::QueryWriter& staging) {
      BucketWriter writer = writer_into(staging);
      scan_by(writer).write(std::nullopt, Guard::none);
      writer.finish();
    });
  }
  checkpointer_.check_inputs();
  checkpointer_.note("lateChanges", checkpointer_.record().late_changes + outcome_.late_changes);
  pause_point("written");
  target_.commit(checkpoint_);
  pause_point("checkpointed");
}

}  // namespace viewtide::strategy

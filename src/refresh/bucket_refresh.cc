#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/pause_point.h"
#include "bson/builder.h"
#include "refresh/bucket_changes.h"
#include "refresh/bucket_scan.h"

namespace viewtide::refresh {
namespace {

using Guard = BucketScan::Guard;

// One refresh of a `bucket` view. It keeps nothing locally: the checkpoint moves only once every bucket that
// the slice touched has been written, and writing a bucket twice does no harm.
class BucketRun {
 public:
  explicit BucketRun(const Attempt& attempt)
      : attempt_(attempt),
        plan_(attempt.source.plan),
        delivery_(attempt.delivery),
        cutoff_(attempt.freezing.cutoff),
        checkpoint_{attempt.point.as_of(), attempt.tracker->position()},
        writer_(attempt, attempt.view.target) {}

  void run() {
    std::optional<Doubt> doubt = delivery_.doubt();
    if (!delivery_.record().settled) {
      doubt = doubt.value_or(Doubt{Cause::state, "the last rescan did not finish"});
    }
    if (attempt_.request.rescan) doubt = attempt_.request.rescan;
    try {
      if (!doubt) return follow();
    } catch (const detect::Discontinuity& gap) {
      doubt = Doubt::of(gap);
      delivery_.take_note_of(*doubt);
    }
    rescan(*doubt);
  }

 private:
  void follow() {
    attempt_.outcome.slice_start = delivery_.record().checkpoint;
    delivery_.try_to_align_indexes();
    DirtyBuckets dirty(attempt_, writer_, cutoff_);
    const BucketChanges changes(attempt_, checkpoint_.position, dirty);
    changes.retry_quarantined();
    const bool sweep = !changes.add_slice() || delivery_.sweep_is_due(checkpoint_.as_of);
    pause_point("detected");
    dirty.flush();
    if (sweep) {
      BucketScan(attempt_, writer_, cutoff_).write(cutoff_, Guard::none);
      delivery_.note_sweep(checkpoint_.as_of);
    }
    backfill();
    writer_.finish();
    Outcome& outcome = attempt_.outcome;
    if (outcome.changes + outcome.rows.written + outcome.rows.deleted > 0) outcome.mode = Mode::incremental;
    finish();
  }

  void backfill() {
    const auto& stretch = attempt_.request.stretch;
    if (!stretch) return;
    DirtyBuckets dirty(attempt_, writer_, stretch->thaw ? std::nullopt : cutoff_);
    dirty.count_late(true);
    BucketChanges(attempt_, checkpoint_.position, dirty).add_matching(stretch->filter(attempt_.view));
    if (plan_.buckets->period && plan_.buckets->period->field == attempt_.view.time_field) {
      dirty.add_rows(attempt_.view.target, [&](const Bucket& bucket) {
        return bucket.start && *bucket.start < stretch->to.as_date() && bucket.end > stretch->from.as_date();
      });
    }
    dirty.flush();
  }

  void rescan(const Doubt& doubt) {
    // A first build that was cut short is still the first, and writes frozen buckets too.
    const bool first = delivery_.is_first() || !delivery_.record().as_of;
    attempt_.outcome.mode = first ? Mode::build : Mode::rescan;
    attempt_.outcome.reason = doubt.reason;
    attempt_.outcome.cause = doubt.cause;
    if (!first) log::info(fmt::format("{}: rescanning, because {}", attempt_.view.name, doubt.reason));
    delivery_.announce_build();
    delivery_.note_sweep(checkpoint_.as_of);
    if (!delivery_.target_exists()) {
      return delivery_.create_target(checkpoint_, [&](const mongo::Namespace& staging) {
        BucketWriter writer(attempt_, staging);
        BucketScan(attempt_, writer, cutoff_).write(std::nullopt, Guard::none);
        writer.finish();
      });
    }
    if (attempt_.freezing.abandons_history) cutoff_.reset();
    if (cutoff_) {
      DirtyBuckets unwritten(attempt_, writer_, cutoff_);  // for what is frozen; the rest is written next
      BucketChanges(attempt_, checkpoint_.position, unwritten).retry_quarantined();
    }
    // An adoption puts its cutoff on record before its first write, and a build only after its last.
    const bool adopted =
        delivery_.is_adopting() || (!delivery_.is_first() && !delivery_.record().freezing.empty());
    BucketScan(attempt_, writer_, cutoff_).write(first && !adopted ? std::nullopt : cutoff_, Guard::deletes);
    if (cutoff_ && !first && doubt.cause == Cause::target) {
      log::warn(
          fmt::format("{0}: frozen rows stay as the target now has them. If they are a backup's, `viewtide "
                      "backfill {0} --thaw` "
                      "rewrites those that the source still covers",
                      attempt_.view.name));
    }
    if (cutoff_ && (first ? adopted : doubt.cause == Cause::target)) {
      DirtyBuckets missing(attempt_, writer_, std::nullopt);
      missing.add_missing_history(attempt_.view.target, *cutoff_);
      missing.flush();
    }
    backfill();
    writer_.finish();
    finish();
  }

  void finish() {
    check_not_replaced(attempt_.client, attempt_.source);
    delivery_.note("lateChanges", delivery_.record().late_changes + attempt_.outcome.late_changes);
    pause_point("written");
    delivery_.settle(checkpoint_);
    pause_point("checkpointed");
  }

  const Attempt& attempt_;
  const plan::Plan& plan_;
  Delivery& delivery_;
  std::optional<Date> cutoff_;
  Checkpoint checkpoint_;
  BucketWriter writer_;
};

}  // namespace

void refresh_by_buckets(const Attempt& attempt) { BucketRun(attempt).run(); }

}  // namespace viewtide::refresh

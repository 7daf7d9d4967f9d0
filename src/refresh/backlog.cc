#include "refresh/backlog.h"

#include <fmt/core.h>

namespace viewtide::refresh {
namespace {

// Fewer documents than this say more about a refresh's fixed costs than about theirs.
constexpr int64_t kEnoughToMeasure = 10'000;
// Nothing shorter is worth the state that a rescan throws away.
constexpr double kShortestSeconds = 1;
// Until it has been measured: a change is a scattered read, a ledger lookup and a write to the target.
constexpr double kChangeToScanned = 6;

}  // namespace

void Backlog::weigh(int64_t changes) {
  listing_seconds_ = watch_.seconds();
  if (bookmark_.phase != Bookmark::Phase::following || bookmark_.seconds_per_scanned == 0 ||
      changes < kEnoughToMeasure) {
    return;
  }
  // Changes are not throttled, so the time of a scan that is says nothing about them.
  const double guess =
      attempt_.view.max_documents_per_second ? 0 : kChangeToScanned * bookmark_.seconds_per_scanned;
  const double each = bookmark_.seconds_per_change > 0 ? bookmark_.seconds_per_change : guess;
  const double seconds = listing_seconds_ + each * static_cast<double>(changes);
  if (seconds < kShortestSeconds) return;
  if (!rescan_seconds_) {
    int64_t documents = 0;
    for (const plan::Step& step : attempt_.source.plan.dataflow.steps) {
      if (step.input) {
        documents += mongo::estimate_count(attempt_.client, attempt_.source.catalog.inputs[*step.input].name);
      }
    }
    rescan_seconds_ = bookmark_.seconds_per_scanned * static_cast<double>(documents);
  }
  if (seconds > *rescan_seconds_) {
    throw TooLarge(fmt::format("a backlog of {} changes or more would take longer than a rescan", changes));
  }
}

void Backlog::measure() {
  const Outcome& outcome = attempt_.outcome;
  if (outcome.mode == Mode::incremental && outcome.changes >= kEnoughToMeasure) {
    bookmark_.seconds_per_change =
        (watch_.seconds() - listing_seconds_) / static_cast<double>(outcome.changes);
  } else if (outcome.mode != Mode::incremental && outcome.documents_read >= kEnoughToMeasure) {
    bookmark_.seconds_per_scanned = watch_.seconds() / static_cast<double>(outcome.documents_read);
  }
}

}  // namespace viewtide::refresh

#include "strategy/delta/backlog.h"

#include <fmt/core.h>

#include <algorithm>

namespace viewtide::strategy {
namespace {

// Fewer documents than this say more about a refresh's fixed costs than about theirs.
constexpr int64_t kEnoughToMeasure = 10'000;
// Unless they were slow to scan, which is then no typical cost.
constexpr int64_t kEnoughIfSlow = 100;
constexpr double kSlowScanSeconds = 2;
// Nothing shorter is worth the state that a rescan throws away.
constexpr double kShortestSeconds = 1;
// Until it has been measured: a change is a scattered read, a ledger lookup and a write to the target.
constexpr double kChangeToScanned = 6;
// Until it has been measured, as for a view that was built while its source was small: a plain $group's.
constexpr double kSecondsPerScanned = 5e-6;

}  // namespace

double Backlog::seconds_per_scanned(const LocalCheckpoint& costs) const {
  const double measured = costs.seconds_per_scanned;
  const double guess = std::max(kSecondsPerScanned, costs.seconds_per_change / kChangeToScanned);
  // The throttle may have been set since the last scan.
  const auto throttle = view_.max_documents_per_second;
  return std::max(measured > 0 ? measured : guess, throttle ? 1 / static_cast<double>(*throttle) : 0);
}

double Backlog::rescan_seconds(const LocalCheckpoint& costs) {
  if (rescan_seconds_) return *rescan_seconds_;
  int64_t documents = 0;
  for (const plan::Step& step : plan_.steps) {
    if (step.input && !step.is_run_by_another) {
      documents += evaluator_.estimate_count(catalog_.inputs[*step.input].name);
    }
  }
  return rescan_seconds_.emplace(seconds_per_scanned(costs) * static_cast<double>(documents));
}

// Nothing tells beforehand how long a listing will take. Giving up at half the cost of a rescan keeps the two
// together under twice that, even if the last scan was slower than the next.
Duration Backlog::listing_time_limit(const LocalCheckpoint& costs, int64_t own_rows) {
  constexpr double kShareOfRescan = 0.5;
  // What other views have written is waited for. Otherwise one large build would make every small view
  // rescan.
  constexpr double kSecondsPerOwnRow = 2e-5;
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(
      kShareOfRescan * rescan_seconds(costs) + kSecondsPerOwnRow * static_cast<double>(own_rows)));
}

void Backlog::throw_if_rescan_is_quicker(const LocalCheckpoint& costs, int64_t changes) {
  if (changes < kEnoughToMeasure) return;
  // Changes are not throttled, so the time of a scan that is says nothing about them.
  const double guess = view_.max_documents_per_second ? 0 : kChangeToScanned * seconds_per_scanned(costs);
  const double each = costs.seconds_per_change > 0 ? costs.seconds_per_change : guess;
  const double seconds = listing_seconds_ + each * static_cast<double>(changes);
  if (seconds >= kShortestSeconds && seconds > rescan_seconds(costs)) {
    throw detect::Discontinuity(
        detect::Discontinuity::Kind::backlog,
        fmt::format("a backlog of {} changes or more would take longer than a rescan", changes));
  }
}

void Backlog::measure(const control::Outcome& outcome, LocalCheckpoint& costs) const {
  if (outcome.mode == control::Mode::incremental && outcome.changes >= kEnoughToMeasure) {
    costs.seconds_per_change = (watch_.seconds() - listing_seconds_) / static_cast<double>(outcome.changes);
  } else if (outcome.mode != control::Mode::incremental &&
             outcome.documents_read >=
                 (watch_.seconds() >= kSlowScanSeconds ? kEnoughIfSlow : kEnoughToMeasure)) {
    costs.seconds_per_scanned = watch_.seconds() / static_cast<double>(outcome.documents_read);
  }
}

}  // namespace viewtide::strategy

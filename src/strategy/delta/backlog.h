#pragma once

#include <optional>

#include "control/outcome.h"
#include "evaluate/evaluator.h"
#include "strategy/delta/local_checkpoint.h"

namespace viewtide::strategy {

// Decides when a backlog of changes would take longer than a rescan, by what both last cost this view.
class Backlog {
 public:
  // All arguments must outlive this object. The refresh is timed from here, or from `restart`.
  Backlog(const config::View& view, const plan::Catalog& catalog, const plan::Steps& plan,
          evaluate::Evaluator& evaluator)
      : view_(view), catalog_(catalog), plan_(plan), evaluator_(evaluator) {}
  void restart() { watch_ = {}; }

  // For a detect::Slice. Other collections' writes can make even a few changes slow to find. `own_rows` is
  // how many of those writes are Viewtide's.
  Duration listing_time_limit(const LocalCheckpoint& costs, int64_t own_rows);

  // After each batch of changes that has been listed.
  void note_listed() { listing_seconds_ = watch_.seconds(); }
  // For so many that have yet to be applied. Throws detect::Discontinuity if a rescan is quicker.
  void throw_if_rescan_is_quicker(const LocalCheckpoint& costs, int64_t changes);

  // Notes what the refresh has cost. Call it at the end.
  void measure(const control::Outcome& outcome, LocalCheckpoint& costs) const;

 private:
  double seconds_per_scanned(const LocalCheckpoint& costs) const;
  double rescan_seconds(const LocalCheckpoint& costs);

  const config::View& view_;
  const plan::Catalog& catalog_;
  const plan::Steps& plan_;
  evaluate::Evaluator& evaluator_;
  Stopwatch watch_;
  double listing_seconds_ = 0;
  std::optional<double> rescan_seconds_;
};

}  // namespace viewtide::strategy

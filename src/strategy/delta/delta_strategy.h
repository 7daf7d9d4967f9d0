#pragma once

#include <memory>
#include <vector>

#include "control/request.h"
#include "detect/tracker.h"
#include "publish/target.h"
#include "strategy/delta/backlog.h"
#include "strategy/delta/clock_reading.h"
#include "strategy/delta/failing_versions.h"
#include "strategy/delta/prefetched_changes.h"
#include "strategy/delta/source_step.h"
#include "strategy/strategy.h"
#include "strategy/workspace.h"

namespace viewtide::strategy {

// Reads only the changed documents. Local state remembers what each document contributed, so the difference
// can be passed through the plan's operators to the rows that it changes.
class DeltaStrategy final : public Strategy {
 public:
  // All arguments must outlive this object.
  DeltaStrategy(const config::View& view, const preflight::SourceInfo& source,
                const control::Request& request, Workspace& workspace, detect::Tracker& tracker,
                evaluate::Evaluator& evaluator, publish::Checkpointer& checkpointer, publish::Target& target,
                control::Quarantine& quarantine, control::Outcome& outcome);

  std::optional<control::RescanReason> reason_to_rescan() override;
  void start_rescan(const control::RescanReason& reason) override;
  void detect() override;
  bool evaluate_and_apply() override;
  void publish() override;
  // In place of `publish`, for a standby. From here on the target has to be compared before it is written.
  void keep_unpublished();

 private:
  // Waits for it if it is still being opened.
  LocalState& state() const { return workspace_.open(source_); }
  const plan::Steps& steps() const { return state().plan(); }
  bool is_following() const { return state().checkpoint().phase == LocalCheckpoint::Phase::following; }

  // A scan that has begun goes on, and a backfill was asked for.
  bool may_rescan_instead() const { return is_following() && !request_.backfill; }

  std::optional<Duration> listing_time_limit();
  void prefetch_changes();
  std::optional<control::RescanReason> reason_to_distrust_state() const;
  bool has_written_target() const;

  void skip_idle_span();
  void begin();
  void retry_failures();
  void mark_dirty(detect::ChangeCursor& changes);
  void mark_dirty(const detect::Change& change);
  void move_clocks();
  void note_instant();
  bool run_steps();
  void note_that_point_moved();
  void add_overwritten_rows(dataflow::Outbox& outbox);
  void publish_outbox(const publish::Checkpoint& checkpoint);

  const config::View& view_;
  const preflight::SourceInfo& source_;
  const plan::DeltaPlan& plan_ = *source_.plan.delta();
  const control::Request& request_;
  Workspace& workspace_;
  detect::Tracker& tracker_;
  evaluate::Evaluator& evaluator_;
  publish::Checkpointer& checkpointer_;
  publish::Target& target_;
  control::Quarantine& quarantine_;
  control::Outcome& outcome_;

  Backlog backlog_;
  PrefetchedChanges prefetched_;
  std::optional<StepContext> context_;
  std::optional<FailingVersions> failing_versions_;
  std::vector<std::unique_ptr<SourceStep>> sources_;  // by step; null for one that reads an operator
  int64_t repeated_ = 0;  // changes that are no backlog, since they would be listed again after a rescan too
  // While there are few, the changes are held in memory, and the checkpoint stays before them until they are
  // in.
  std::optional<size_t> held_bytes_;
  bson::Owned listed_through_;
  std::optional<Pass> pass_;
  std::optional<ClockReading> clocks_;
  std::pair<size_t, int64_t> scanned_before_pass_;
  int fruitless_passes_ = 0;
  bool is_taking_over_ = false;  // with local state that the target was not written from
};

}  // namespace viewtide::strategy

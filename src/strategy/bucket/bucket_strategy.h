#pragma once

#include "control/request.h"
#include "detect/trackers.h"
#include "preflight/freezing.h"
#include "strategy/bucket/bucket_scan.h"
#include "strategy/bucket/dirty_buckets.h"
#include "strategy/strategy.h"

namespace viewtide::strategy {

// Has the server recompute each bucket that a change has touched, straight into the target. It keeps nothing
// locally: the checkpoint moves only once every such bucket has been written, and writing one twice does no
// harm.
class BucketStrategy final : public Strategy {
 public:
  // All arguments must outlive this object.
  BucketStrategy(const config::View& view, const preflight::SourceInfo& source,
                 const preflight::Freezing& freezing, const std::optional<control::BackfillRange>& backfill,
                 detect::Trackers& trackers, evaluate::Evaluator& evaluator,
                 publish::Checkpointer& checkpointer, publish::Target& target,
                 control::Quarantine& quarantine, control::Outcome& outcome);

  std::optional<control::RescanReason> reason_to_rescan() override;
  void start_rescan(const control::RescanReason& reason) override;
  void detect() override;
  bool evaluate_and_apply() override;
  void publish() override;

 private:
  BucketWriter writer_into(publish::QueryWriter& rows);
  BucketScan scan_by(BucketWriter& writer);
  void rescan();
  void backfill();

  const config::View& view_;
  const preflight::Freezing& freezing_;
  const std::optional<control::BackfillRange>& backfill_;
  detect::Trackers& trackers_;
  detect::ReadPoint& point_;
  publish::Checkpointer& checkpointer_;
  publish::Target& target_;
  control::Quarantine& quarantine_;
  control::Outcome& outcome_;

  publish::Checkpoint checkpoint_{point_.as_of(), trackers_.position()};
  // Buckets that end at or before this are frozen.
  std::optional<Date> cutoff_ =
      freezing_.abandons_history && target_.exists() ? std::nullopt : freezing_.cutoff;
  BucketSource source_;
  BucketWriter writer_ = writer_into(target_.query_writer());
  DirtyBuckets dirty_{writer_, cutoff_};
  std::optional<control::RescanReason> rescan_;
  bool must_sweep_ = false;
};

}  // namespace viewtide::strategy

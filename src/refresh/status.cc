#include "refresh/status.h"

#include "detect/change_stream.h"
#include "publish/lease.h"
#include "refresh/inspection.h"

namespace viewtide::refresh {

Status read_status(Connections& connections, const config::View& view) {
  const auto [deployment, record, target] = inspect_destination(connections.target(), view);
  if (!record) return {};
  Status status{.state = record->state,
                .strategy = record->strategy,
                .error = record->error,
                .as_of = record->as_of,
                .checkpoint = record->checkpoint,
                .holder = publish::lease_holder(connections.target(), publish::RecordId::of(view)),
                .quarantine = record->quarantine,
                .swept_at = record->swept_at,
                .odd_stamps = record->odd_stamps,
                .late_changes = record->late_changes,
                .backfill_next = record->backfill["next"]};
  if (record->as_of) status.lag = std::max(Duration::zero(), deployment.now - *record->as_of);
  const bool late = view.max_lag ? status.lag > view.max_lag : record->stale_at < deployment.now;
  if (status.state == "fresh" && (late || target.uuid != record->contents.target_uuid)) {
    status.state = "stale";
  }

  if (const bson::Value time = record->checkpoint["time"]; time.present()) {
    if (const auto start = detect::oplog_start(connections.source())) {
      status.oplog_headroom = std::chrono::seconds(int64_t{time.as_timestamp().seconds} - start->seconds);
    }
  }
  return status;
}

}  // namespace viewtide::refresh

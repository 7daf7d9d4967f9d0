#include "admin/status.h"

#include "base/text.h"
#include "bson/builder.h"
#include "control/history.h"
#include "control/lease.h"
#include "control/outcome.h"
#include "control/service_requests.h"
#include "preflight/inspection.h"

namespace viewtide::admin {

namespace {

std::optional<Duration> oplog_headroom_of(mongo::Client& client, bson::Value checkpoint) {
  const bson::Value time = checkpoint["time"];
  const auto oldest = time.present() ? mongo::find_in_oplog(client, bson::doc()) : std::nullopt;
  if (!oldest || !oldest->present()) return std::nullopt;
  return std::chrono::seconds(int64_t{time.as_timestamp().seconds} - (*oldest)["ts"].as_timestamp().seconds);
}

}  // namespace

Status read_status(config::Connections& connections, const config::View& view) {
  const auto [deployment, record, target] = preflight::inspect_target(connections.target(), view);
  const control::RecordId id = control::RecordId::of(view);
  const bool paused = control::read_requests(connections.target(), id).paused;
  if (!record) {
    // With no record, the history can only hold what `run` has noted of a failure to start.
    const auto failures = control::read_history(connections.target(), id, 1);
    if (failures.empty()) return {.state = paused ? "paused" : "new"};
    return {.state = paused ? "paused" : "failed",
            .error = std::string(failures.front()["error"].as_string())};
  }
  Status status{.state = record->state,
                .strategy = record->strategy,
                .error = record->error,
                .as_of = record->as_of,
                .checkpoint = record->checkpoint,

                .quarantine = record->quarantine,
                .swept_at = record->swept_at,
                .reconciled_at = record->reconciled_at,
                .odd_stamps = record->odd_stamps,
                .late_changes = record->late_changes,
                .backfill_next = record->backfill["next"]};
  if (record->as_of) status.lag = std::max(Duration::zero(), deployment.now - *record->as_of);
  if (record->as_of && record->stale_at) {
    status.max_lag = view.max_lag.value_or(*record->stale_at - *record->as_of);
  }
  const bool late =
      status.lag > status.max_lag || (!view.upstream_views.empty() && record->stale_at < deployment.now);
  const auto lease = control::read_lease(connections.target(), id);
  if (lease && !lease->ended) status.holder = lease->process;
  const bool orphaned = lease && lease->ended && lease->holder == control::Holder::service;
  if (one_of(status.state, {"fresh", "incomplete"}) &&
      (late || target.uuid != record->contents.target_uuid)) {
    status.state = "stale";
  }
  if (orphaned && one_of(status.state, {"fresh", "incomplete", "building"})) status.state = "stale";
  if (paused) status.state = "paused";
  status.oplog_headroom = oplog_headroom_of(connections.source(), record->checkpoint);
  return status;
}

// A new view gets no record for it, since that would claim the target.
void note_failure_to_start(mongo::Client& client, const config::View& view, std::string_view error) try {
  const control::RecordId id = control::RecordId::of(view);
  if (client.was_unreachable() || control::is_held(client, id)) return;
  if (const auto record = control::read_record(client, id)) {
    if (record->error != error) control::note_failure(client, id, record->epoch, "failed", error);
    return;
  }
  const control::Outcome nothing{.as_of = mongo::describe_deployment(client).now};
  control::add_to_history(client, id, 0, bson::with(nothing.to_bson(), "error", error));
} catch (const Error&) {  // the caller reports the first failure
}

}  // namespace viewtide::admin

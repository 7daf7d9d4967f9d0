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

// A timetable may have been edited since the last refresh, which can be long ago.
std::optional<Duration> allowed_lag(const config::View& view, const control::Record& record) {
  if (!record.as_of || !record.stale_at) return std::nullopt;
  // `as_of` is earlier than the refresh if the view reads another, and later if it was continuous and idle.
  const bool reads_no_view =
      view.upstream_views.empty() &&
      (view.is_continuous({}) ? record.as_of == record.refreshed_at : record.as_of >= record.refreshed_at);
  const bool is_own = view.max_lag || (view.refresh && reads_no_view);
  const Date stale_at = is_own ? view.stale_at({}, *record.as_of) : *record.stale_at;
  return stale_at == Date::max() ? std::nullopt : std::optional(stale_at - *record.as_of);
}

// JSON has every field on every line, so what is absent is null.
bson::Owned or_null(const bson::Owned& value) { return value.present() ? value : nullptr; }
bson::Owned text_or_null(const std::string& text) { return text.empty() ? bson::Owned(nullptr) : text; }
bson::Owned date_or_null(std::optional<Date> date) { return text_or_null(date ? format_date(*date) : ""); }
bson::Owned seconds_or_null(std::optional<Duration> duration) {
  return duration ? bson::Owned(std::chrono::duration<double>(*duration).count()) : nullptr;
}

}  // namespace

bson::Owned Status::to_bson(const config::View& view) const {
  bson::ArrayBuilder entries;
  for (const control::Rejection& rejection : quarantine) entries.add(rejection.to_bson());
  // Beyond the lag. Nothing for no limit.
  const std::optional<Duration> hard_delete_delay =
      is_by_watermark(view) ? view.watermark.value().sweep : Duration::zero();
  return bson::doc({{"state", state},
                    {"strategy", text_or_null(strategy)},
                    {"as_of", date_or_null(as_of)},
                    {"lag_seconds", seconds_or_null(lag)},
                    {"max_lag_seconds", seconds_or_null(max_lag)},
                    {"oplog_headroom_seconds", seconds_or_null(oplog_headroom)},
                    {"checkpoint", or_null(checkpoint)},
                    {"holder", text_or_null(holder.value_or(""))},
                    {"quarantined", static_cast<int64_t>(quarantine.size())},
                    {"quarantine", entries.finish()},
                    {"hard_delete_unseen_seconds", seconds_or_null(hard_delete_delay)},
                    {"swept_at", date_or_null(swept_at)},
                    {"reconciled_at", date_or_null(reconciled_at)},
                    {"odd_stamps", or_null(odd_stamps)},
                    {"late_changes", late_changes},
                    {"last_feed_id", last_feed_id ? bson::Owned(*last_feed_id) : nullptr},
                    {"error", text_or_null(error)}});
}

std::optional<bson::Timestamp> start_of_oplog(mongo::Client& client) {
  const auto oldest = mongo::find_in_oplog(client, bson::doc());
  return oldest && oldest->present() ? std::optional((*oldest)["ts"].as_timestamp()) : std::nullopt;
}

Status read_status(config::Connections& connections, const config::View& view) {
  mongo::Client& client = connections.target();
  const control::RecordId id = control::RecordId::of(view);
  const auto [deployment, record, target] = preflight::inspect_target(client, view);
  const control::Surveyed found{.now = deployment.now,
                                .record = record,
                                .lease = control::read_lease(client, id),
                                .requests = control::read_requests(client, id)};
  if (!record) return status_of(view, found, target, control::read_history(client, id, 1), std::nullopt);
  return status_of(
      view, found, target, {},
      record->checkpoint["time"].present() ? start_of_oplog(connections.source()) : std::nullopt);
}

Status status_of(const config::View& view, const control::Surveyed& found, const mongo::Collection& target,
                 std::span<const bson::Owned> history, std::optional<bson::Timestamp> oplog_start) {
  const auto& record = found.record;
  const bool paused = found.requests.paused;
  if (!record) {
    // With no record, the history can only hold what `run` has noted of a failure to start.
    const std::string error(history.empty() ? "" : history.front()["error"].as_string());
    const std::string_view state = error.empty() ? "new" : "failed";
    return {.state = std::string(paused ? "paused" : state), .error = error};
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
                .backfill_next = record->backfill["next"],
                .strategy_reason = record->strategy_reason,
                .last_rescan = record->last_rescan};
  if (record->has_live_feed()) status.last_feed_id = record->feed.value().last;
  if (record->as_of) status.lag = std::max(Duration::zero(), found.now - *record->as_of);
  status.max_lag = allowed_lag(view, *record);
  const bool late = status.is_late() || (!view.upstream_views.empty() && record->stale_at < found.now);
  const auto& lease = found.lease;
  if (lease && !lease->ended) status.holder = lease->process;
  const bool orphaned = lease && lease->ended && lease->holder == control::Holder::service;
  if (one_of(status.state, {"fresh", "incomplete"}) &&
      (late || target.uuid != record->contents.target_uuid)) {
    status.state = "stale";
  }
  if (orphaned && one_of(status.state, {"fresh", "incomplete", "building"})) status.state = "stale";
  if (paused) status.state = "paused";
  if (const bson::Value time = record->checkpoint["time"]; time.present() && oplog_start) {
    status.oplog_headroom = std::chrono::seconds(int64_t{time.as_timestamp().seconds} - oplog_start->seconds);
  }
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

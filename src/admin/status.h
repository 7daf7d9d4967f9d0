#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "config/connections.h"
#include "control/quarantine.h"
#include "control/survey.h"

namespace viewtide::admin {

// The one that needs a person most comes first.
constexpr auto kStates = std::to_array<const char*>(
    {"failed", "blocked", "stale", "incomplete", "paused", "building", "new", "fresh"});

struct Status {
  std::string state = "new";
  std::string strategy;
  std::string error;
  std::optional<Date> as_of;
  std::optional<Duration> lag;
  std::optional<Duration> max_lag;  // the lag at which it turns stale
  // How far the checkpoint is ahead of the oplog's start. Below zero, the next refresh is a rescan.
  std::optional<Duration> oplog_headroom;
  bson::Owned checkpoint;
  std::optional<std::string> holder;
  std::vector<control::Rejection> quarantine;
  std::optional<Date> swept_at;
  std::optional<Date> reconciled_at;
  bson::Owned odd_stamps;
  int64_t late_changes = 0;
  bson::Owned backfill_next;  // where an unfinished backfill goes on
  std::string strategy_reason;
  std::optional<control::PastRescan> last_rescan;
  std::optional<int64_t> last_feed_id;

  bool is_late() const { return max_lag && lag > max_lag; }
  bool is_by_watermark(const config::View& view) const { return view.watermark && strategy != "full"; }

  // As `status --json` and /status.json have it.
  bson::Owned to_bson(const config::View& view) const;
};

// `history` has the latest entries, and is needed only where there is no record.
Status status_of(const config::View& view, const control::Surveyed& found, const mongo::Collection& target,
                 std::span<const bson::Owned> history, std::optional<bson::Timestamp> oplog_start);
// Nothing if the user may not read it.
std::optional<bson::Timestamp> start_of_oplog(mongo::Client& client);

// Reads the view's records; writes nothing.
Status read_status(config::Connections& connections, const config::View& view);

// Shows in `status` a failure that came before the view was taken, unless another worker holds it. Never
// throws.
void note_failure_to_start(mongo::Client& client, const config::View& view, std::string_view error);

}  // namespace viewtide::admin

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "config/config.h"
#include "control/rescan_reason.h"
#include "detect/stamps.h"

// What one refresh did.
namespace viewtide::control {

enum class Mode { build, incremental, rescan, full, idle };

std::string_view name_of(Mode mode);

struct RowCounts {
  int64_t written = 0;
  int64_t deleted = 0;
  int64_t frozen = 0;  // that would have been written or deleted, had they not been
};

// What a reconciliation found.
struct Drift {
  int64_t missing = 0;
  int64_t extra = 0;
  int64_t different = 0;

  int64_t total() const { return missing + extra + different; }
};

struct Outcome {
  config::Strategy strategy = config::Strategy::full;
  Mode mode = Mode::idle;
  std::string reason;                      // for the mode, where it is not the usual one
  RescanCause cause = RescanCause::state;  // of a rescan
  int64_t changes = 0;
  int64_t documents_read = 0;
  RowCounts rows;
  Date as_of;
  std::optional<Date> instant;  // of a view that follows the clock
  double seconds = 0;
  int64_t quarantined = 0;
  int64_t late_changes = 0;  // frozen buckets or rows that changes have touched
  detect::OddStamps odd_stamps;
  // A Tracker's positions. A build or a rescan has no start.
  bson::Owned slice_start;
  bson::Owned slice_end;

  std::optional<bson::Timestamp> read_at;  // the snapshot that the target now matches, if there is one
  std::optional<Drift> drift;
  // For a continuous view that follows the clock: how long after its start the next refresh is due.
  std::optional<Duration> clock_due;

  // Makes this the sum of itself and the refresh that followed it.
  void absorb(const Outcome& later);
  // As `--json` and the history have it.
  bson::Owned to_bson() const;
  static Outcome from_bson(bson::Value fields);
  // For people: "incremental, 3 changes, ...".
  std::string describe() const;
  // Its reason, or what a reconciliation found.
  std::string note() const;
};

}  // namespace viewtide::control

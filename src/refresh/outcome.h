#pragma once

#include <cstdint>
#include <string>

#include "detect/stamps.h"
#include "publish/publisher.h"

// What one refresh did.
namespace viewtide::refresh {

enum class Mode { build, incremental, rescan, full, idle };

std::string_view name_of(Mode mode);

struct Outcome {
  config::Strategy strategy = config::Strategy::full;
  Mode mode = Mode::idle;
  std::string reason;  // for the mode, where it is not the usual one
  int64_t changes = 0;
  int64_t documents_read = 0;
  publish::RowCounts rows;
  Date as_of;
  double seconds = 0;
  int64_t quarantined = 0;
  int64_t late_changes = 0;  // frozen buckets that changes have touched
  detect::OddStamps odd_stamps;
  // A Tracker's positions. A build or a rescan has no start.
  bson::Owned slice_start;
  bson::Owned slice_end;

  // As `--json` and the history have it.
  bson::Owned to_bson() const;
};

}  // namespace viewtide::refresh

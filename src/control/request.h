#pragma once

#include <optional>
#include <string>

#include "bson/builder.h"
#include "config/config.h"
#include "control/outcome.h"

namespace viewtide::control {

// Part of a backfill: the documents with from <= time_field < to are read again.
struct BackfillRange {
  bson::Owned from;
  bson::Owned to;
  bool thaw = false;
  bson::Owned progress;  // for the record, once this range is done

  bson::Owned filter(const config::View& view) const {
    return bson::doc(view.time_field.value_or(""), bson::doc({{"$gte", from}, {"$lt", to}}));
  }
};

// What is asked of one refresh, beyond the usual.
struct Request {
  std::optional<RescanReason> rescan;  // forces one
  bool adopt = false;                  // take over a target that holds rows which are not ours
  bool confirmed = false;              // a person has agreed to whatever a rescan deletes
  enum class Sweep { if_due, now, not_now };
  Sweep sweep = Sweep::if_due;
  bool retries_quarantine = false;  // also the entries for which nothing has changed
  std::optional<BackfillRange> backfill;
  std::optional<Drift> drift;  // it ends a reconciliation, which found this
  // A reconciliation builds this local state apart, or has just put it in place. If the snapshot of the
  // refresh before is read again, what this one writes is drift.
  bool has_spare_state = false;
  std::optional<bson::Timestamp> read_at;
  // One of many that follow each other closely. They share an epoch, and an entry in the history.
  enum class Pace { single, continuous_busy, continuous_idle };
  Pace pace = Pace::single;
};

}  // namespace viewtide::control

#pragma once

#include <optional>
#include <string>

#include "bson/value.h"
#include "control/rescan_reason.h"
#include "detect/provenance.h"
#include "state/store.h"

namespace viewtide::strategy {

// What a `delta` view's local state was built from, and how far it has come. It is committed with the state.
struct LocalCheckpoint {
  enum class Phase : int32_t {
    scanning,   // the steps before scan_step, and its documents before scan_from, are in; the outbox holds
                // every row
    scanned,    // all documents are in; the outbox holds every row
    following,  // the target holds every row that the outbox does not
  };

  int32_t format = 0;
  std::string definition;
  std::string plan;            // its digest: keys hold the numbers of its steps and operators
  std::string collation_keys;  // see plan::Catalog
  std::string inputs;
  detect::Provenance provenance;  // of the inputs, as of `read_through`
  control::RescanReason reason;   // why the scan was started
  Phase phase = Phase::scanning;
  size_t scan_step = 0;
  bson::Owned scan_from;  // missing at the start
  int64_t scanned = 0;
  bson::Owned since;         // a Tracker's position: every change up to here is in, or is queued as dirty
  bson::Owned read_through;  // the same or a later one: some changes up to here may be in

  // As last measured, for choosing between a backlog and a rescan. Zero where nothing is known.
  double seconds_per_scanned = 0;
  double seconds_per_change = 0;

  // The state goes with the target only if the record's version is one of these. A round of publishing picks
  // a new version, makes it durable here, and then writes it to the record along with its rows.
  std::string version_before;
  std::string version;
  int64_t repairs = 0;                  // the record's, when the source was last read whole
  bool is_from_reconciliation = false;  // and has yet to be compared with the target

  static std::optional<LocalCheckpoint> read(const state::Store& store);
  // Puts it into the store's batch.
  void write(state::Store& store) const;
};

}  // namespace viewtide::strategy

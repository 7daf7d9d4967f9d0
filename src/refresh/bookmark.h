#pragma once

#include <optional>
#include <string>

#include "bson/value.h"
#include "state/store.h"

namespace viewtide::refresh {

// What a `delta` view's local state was built from, and how far it has come. It is committed with the state.
struct Bookmark {
  enum class Phase : int32_t {
    scanning,   // the documents before scan_from are in; the outbox holds every row
    scanned,    // all documents are in; the outbox holds every row
    following,  // the target holds every row that the outbox does not
  };

  int32_t format = 0;
  std::string definition;
  std::string inputs;
  std::string reason;  // why the scan was started
  Phase phase = Phase::scanning;
  bson::Owned scan_from;  // missing at the start
  int64_t scanned = 0;
  bson::Owned since;  // a Tracker's position: every change up to here is in

  // The state goes with the target only if the record's version is one of these. A round of publishing picks
  // a new version, makes it durable here, and then writes it to the record along with its rows.
  std::string version_before;
  std::string version;

  static std::optional<Bookmark> read(const state::Store& store);
  // Puts it into the store's batch.
  void write(state::Store& store) const;
};

}  // namespace viewtide::refresh

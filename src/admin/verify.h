#pragma once

#include <optional>
#include <set>
#include <stop_token>
#include <vector>

#include "config/connections.h"
#include "control/record.h"

namespace viewtide::admin {

// One row in which the target and the pipeline's result disagree. A side that lacks the row is missing.
struct Difference {
  bson::Owned expected;
  bson::Owned actual;
};

struct Verification {
  int64_t rows = 0;  // in the pipeline's result
  int64_t missing = 0;
  int64_t extra = 0;
  int64_t different = 0;
  int64_t quarantined = 0;           // documents, groups and rows that were left out
  int64_t frozen = 0;                // rows of the target that were not compared
  std::vector<Difference> examples;  // the first few of each kind

  bool at_given_time = false;
  std::optional<std::string> unrepeatable;  // why the pipeline may give another result at each run
  // Digests of the first many keys that differ, each with what the target has there.
  std::set<std::string> suspects;

  bool exact() const { return missing + extra + different == 0; }
};

// Ways to keep writes that the view has yet to apply from counting as differences.
struct Scope {
  std::optional<bson::Timestamp> time;  // runs the pipeline on this snapshot, while the server has it
  std::optional<std::set<std::string>> suspects;  // counts only these, from an earlier Verification
  // For a view that is refreshed meanwhile: the target's snapshot, and the record that goes with it.
  std::optional<bson::Timestamp> target_time;
  std::optional<control::Record> record;
  std::stop_token stop;
};

// Compares the target with the pipeline run from scratch. Writes nothing to MongoDB or the state folder,
// and needs no lease. Memory is bounded: rows are matched up in a temporary directory.
Verification verify_view(config::Connections& connections, const config::View& view, const Scope& scope = {});

}  // namespace viewtide::admin

#pragma once

#include "config/config.h"
#include "plan/target/ownership.h"

namespace viewtide::plan {

// What a view's pipeline and closing stage come to, which needs no server to tell.
struct WritePlan {
  // They give rows in the shape of the target's documents. A row may have more than the view owns.
  std::vector<Stage> stages;
  // Paths that are just $$NOW. They say when their row last changed, and `stages` put a placeholder in them.
  std::vector<std::string> now_fields;
  Footprint footprint;
  bool reads_target = false;  // the documents that it writes into are among its inputs
  bson::Owned absent_row;     // `when_absent`'s values, in the shape of a row
  std::vector<std::string> warnings;
  // What the closing stage and the settings add to the view's definition. Empty for a plain $merge or $out.
  bson::Owned definition;

  // Throws UsageError if the view cannot be replayed, as when it reads what it writes.
  static WritePlan of(const config::View& view);

  const Ownership& owns() const { return footprint.owns; }
};

}  // namespace viewtide::plan

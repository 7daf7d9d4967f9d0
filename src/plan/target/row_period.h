#pragma once

#include <span>

#include "plan/analysis/period.h"
#include "plan/stage.h"

namespace viewtide::plan {

// The span of time that each row of a view covers, by which it freezes.
struct RowPeriod {
  Period period;
  // Where a row has each part of its group's key. Empty for a part that it does not keep.
  std::vector<std::string> paths;

  // By the last $group, or else the first window. Nothing if its key has no period that reaches the rows.
  // `stages` have their ties broken.
  static std::optional<RowPeriod> of(std::span<const Stage> stages, std::span<const std::string> row_key);

  // Expressions over a row that is found at `at` ("" or "row."). A row with no period ends after any time.
  bson::Owned key(std::string_view at = "") const;
  bson::Owned ends_after(Date cutoff, std::string_view at = "") const;
  bson::Owned overlaps(Date from, Date to) const;

  // Frozen rows are recognized by this. It is the same under every strategy, and is stored.
  std::string shape() const;
};

}  // namespace viewtide::plan

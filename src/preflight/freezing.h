#pragma once

#include <optional>

#include "control/record.h"
#include "plan/plan.h"

namespace viewtide::preflight {

// Which of a view's rows are history, that its source may no longer have.
struct Freezing {
  // Buckets that end at or before this are frozen. It never moves back, whatever becomes of `freeze_after`.
  std::optional<Date> cutoff;
  // The record has frozen rows that this configuration cannot recognize, and so would delete.
  bool abandons_history = false;
  bson::Owned for_record;

  static Freezing of(const config::View& view, const plan::Plan& plan,
                     const std::optional<control::Record>& record, Date now);
};

}  // namespace viewtide::preflight

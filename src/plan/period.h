#pragma once

#include <optional>
#include <span>
#include <string>

#include "bson/value.h"

namespace viewtide::plan {

// The stretch of time that a bucket covers, where its key pins one down. The server works out the bounds from
// the key, so days of 23 and 25 hours come out as the pipeline has them.
struct Period {
  std::string field;  // the source's date
  // Expressions over the key's components, which they know as $$c0, $$c1 and so on. Null where the date is.
  bson::Owned start;
  bson::Owned end;
  Duration longest{};
  // How far outside the bounds a member can lie: when clocks go back, two hours share one name.
  Duration slack{};
};

// `components` are the key's parts as expressions over the source's documents, or missing where they are not
// known. Understands $dateTrunc, $dateToString, and $year with $month, $dayOfMonth and $hour.
std::optional<Period> find_period(std::span<const bson::Owned> components);

// One of a period's expressions, with the components given by the elements of an array expression.
bson::Owned bound_to(bson::Value expression, bson::Value key, size_t components);

}  // namespace viewtide::plan

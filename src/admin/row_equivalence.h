#pragma once

#include <string>

#include "bson/value.h"
#include "plan/plan.h"

// When two rows count as the same result. The server itself varies in the type of equal numbers, in the last
// digits of a sum, and in the order of a set.
namespace viewtide::admin {

// The row without its $$NOW fields, with its top-level fields and its sets in a fixed order.
bson::Owned normalized(bson::Value row, const plan::Plan& plan);

// For normalized rows.
bool equivalent(bson::Value left, bson::Value right, const plan::Plan& plan);

// Sorts rows so that those which are equivalent end up next to each other.
std::string equivalence_key(bson::Value row);

}  // namespace viewtide::admin

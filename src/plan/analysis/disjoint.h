#pragma once

#include "bson/value.h"

namespace viewtide::plan {

// Whether two queries plainly share no document, because they want different values of one field. That field
// is taken not to hold an array. A missing query matches everything.
bool are_disjoint(bson::Value first, bson::Value second);

}  // namespace viewtide::plan

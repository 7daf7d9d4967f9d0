#pragma once

#include "control/fence.h"

namespace viewtide::publish {

enum class Removed { collection, rows, fields };

// Takes all that a view has written out of its target, and nothing else. The collection goes too if it was
// all the view's. It can be repeated.
Removed remove_from_target(control::Fence& fence, const control::Record& record,
                           const mongo::Collection& target);

}  // namespace viewtide::publish

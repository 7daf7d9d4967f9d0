#pragma once

#include "plan/stage.h"

namespace viewtide::plan {

// Moves filters, sorts and limits toward the start, as the server's optimizer does. A pipeline may count on
// that to keep a stage from documents on which it would fail. It also spares joins.
std::vector<Stage> hoist(std::span<const Stage> stages);

}  // namespace viewtide::plan

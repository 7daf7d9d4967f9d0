#pragma once

#include <string>
#include <vector>

#include "plan/stage.h"

namespace viewtide::plan {

// Finds the top-level output fields that are just $$NOW and that no later stage looks at, and returns their
// names. Each is given a fixed date in `stages`, so that the pipeline no longer depends on the time.
std::vector<std::string> take_now_fields(std::vector<Stage>& stages);

}  // namespace viewtide::plan

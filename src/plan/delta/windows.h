#pragma once

#include <optional>

#include "plan/catalog.h"
#include "plan/delta/steps.h"
#include "plan/stage.h"

namespace viewtide::plan {

// Nothing if some output of the $setWindowFields can depend on any row of its partition.
std::optional<Window> plan_window(const Stage& stage, const Catalog& catalog);

}  // namespace viewtide::plan

#pragma once

#include "plan/plan.h"

namespace viewtide::plan {

// What a user should know about a view that works as configured.
std::vector<std::string> warnings_about(const config::View& view, const Catalog& catalog, const Plan& plan);

}  // namespace viewtide::plan

#pragma once

#include <string>

#include "plan/delta/steps.h"

namespace viewtide::plan {

// Changes with anything in the steps but their labels for people.
std::string digest_of(const Steps& steps);

}  // namespace viewtide::plan

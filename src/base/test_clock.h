#pragma once

#include <optional>

#include "base/time.h"

namespace viewtide {

// For tests, so that they need not wait: the instant that VIEWTIDE_TEST_NOW gives to $$NOW under `delta`.
std::optional<Date> test_instant();

}  // namespace viewtide

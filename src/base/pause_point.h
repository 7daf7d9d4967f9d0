#pragma once

#include <string_view>

namespace viewtide {

// Marks a step of a refresh for fault tests. With VIEWTIDE_PAUSE_AT=STEP or STEP:N in its environment, the
// process stops itself with SIGSTOP when it reaches STEP for the Nth time; the test then kills or wakes it.
// With STEP:*, it stops every time. Several of those may be joined by commas.
void pause_point(std::string_view step);

}  // namespace viewtide

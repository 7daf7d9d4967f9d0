#pragma once

#include "plan/catalog.h"

namespace viewtide::plan {

// The stages with kInstant wherever they had $$NOW, also by way of one of aggregate's `variables`. Throws
// UsageError where the server would still read its own clock.
std::vector<Stage> at_instant(std::vector<Stage> stages, bson::Value variables, const Catalog& catalog);

// For messages: the other way.
std::string text_with_now(bson::Value expression);

}  // namespace viewtide::plan

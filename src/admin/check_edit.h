#pragma once

#include "config/connections.h"

namespace viewtide::admin {

// Throws what a refresh would throw about the view's definition, before it looks at the target's rows.
void check_edit(config::Connections& connections, const config::View& view);

}  // namespace viewtide::admin

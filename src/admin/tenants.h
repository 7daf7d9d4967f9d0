#pragma once

#include "config/connections.h"

namespace viewtide::admin {

// Replaces each template by its views, and links all views. A database that matches has a template's view
// once it has the source, or the view that makes the source, and for as long as it has the target. Asks the
// server only if there is a template.
config::Config with_tenants(config::Connections& connections, config::Config config);

// Whether a tenant's view has neither its source nor its target any more.
bool has_left(config::Connections& connections, const config::View& view);

}  // namespace viewtide::admin

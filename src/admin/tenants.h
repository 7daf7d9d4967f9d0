#pragma once

#include <set>

#include "config/connections.h"

namespace viewtide::admin {

// Replaces each template by its views, and links all views. A database that matches has a template's view
// once it has the source, or the view that makes the source. Asks the server only if there is a template.
// A database that the user may not look into is passed over, with a warning unless it is in `denied` already.
config::Config with_tenants(config::Connections& connections, config::Config config,
                            std::set<std::string>& denied);

// Whether a tenant no longer has this view. One that has been built outlasts its source, but not its
// database.
bool has_left(config::Connections& connections, const config::View& view);

}  // namespace viewtide::admin

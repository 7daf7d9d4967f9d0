#pragma once

#include "delta/dataflow.h"
#include "mongo/client.h"
#include "publish/quarantine.h"

namespace viewtide::refresh {

// Passes each operator's changed rows through the next step's stages, on the server, and into that step's
// operator. A step runs only once the one before it has finished, so it never sees a half-made group. A group
// that goes to the quarantine gives no row, and stays in its queue for the next refresh to try.
void propagate(mongo::Client& client, const config::View& view, const plan::Plan& plan,
               delta::Dataflow& dataflow, publish::Quarantine& quarantine);

}  // namespace viewtide::refresh

#pragma once

#include <string>
#include <vector>

#include "preflight/inspection.h"

namespace viewtide::admin {

// A createIndex command for each query of a refresh that the server would answer by scanning a whole
// collection. Viewtide never alters a source, so these are for the user to run.
std::vector<std::string> advise_indexes(mongo::Client& client, const config::View& view,
                                        const preflight::SourceInfo& source);

}  // namespace viewtide::admin

#pragma once

#include <optional>
#include <string>

#include "config/connections.h"
#include "preflight/inspection.h"

namespace viewtide::preflight {

struct RollupAdvice {
  std::string text;     // ends with the view to write instead, as TOML
  bool slides = false;  // as it stands, the view goes on deleting history
};

// For a pipeline that has the shape of a plan::Rollup.
std::optional<RollupAdvice> advise_on_rollup(config::Connections& connections, const config::View& view,
                                             const SourceInfo& source);

}  // namespace viewtide::preflight

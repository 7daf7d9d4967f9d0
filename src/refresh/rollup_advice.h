#pragma once

#include <optional>
#include <string>

#include "refresh/connections.h"
#include "refresh/inspection.h"

namespace viewtide::refresh {

struct RollupAdvice {
  std::string text;     // ends with the view to write instead, as TOML
  bool slides = false;  // as it stands, the view goes on deleting history
};

// For a pipeline that has the shape of a plan::Rollup.
std::optional<RollupAdvice> advise_on_rollup(Connections& connections, const config::View& view,
                                             const Source& source);

}  // namespace viewtide::refresh

#pragma once

#include <optional>
#include <vector>

#include "control/idle_advance.h"
#include "control/outcome.h"
#include "preflight/preflight.h"

namespace viewtide::refresh {

// A view as its last refresh has left it. For as long as the shared change stream has nothing for it, its
// checkpoint can move on with no refresh.
struct IdleView {
  control::RecordVersion version;
  bson::Timestamp checkpoint;
  Date as_of;
  Date until = Date::max();  // from then on the clock may change a row
  plan::Strategy strategy{};
  std::vector<mongo::Collection> inputs;
  std::optional<plan::Footprint> reader;  // set if it reads what other views write
  Stopwatch age;

  // Nothing for a view that only a refresh can vouch for.
  static std::optional<IdleView> of(const config::View& view, const preflight::Preflight& checked,
                                    const control::Outcome& outcome, control::RecordVersion version);
};

}  // namespace viewtide::refresh

#pragma once

#include <optional>
#include <string>

#include "config/connections.h"
#include "control/record.h"
#include "publish/removal.h"

namespace viewtide::admin {

enum class TargetFate { keep, remove };

struct Dropped {
  bool had_record = false;
  std::optional<mongo::Namespace> target;  // if the view owned one
  std::optional<publish::Removed> removed;
};

// Forgets a view's records and local state. Of a target, only what the view wrote is ever removed.
// Throws HeldElsewhere while a worker has the view.
Dropped drop_view(config::Connections& connections, const config::Config& config, const control::RecordId& id,
                  TargetFate fate);

}  // namespace viewtide::admin

#pragma once

#include <optional>
#include <string>

#include "config/connections.h"
#include "control/record.h"

namespace viewtide::admin {

enum class TargetFate { keep, remove };

struct Dropped {
  bool had_record = false;
  std::optional<mongo::Namespace> target;  // if the view owned one
};

// Forgets a view's records and local state. A target is only ever removed if the view wrote it.
// Throws HeldElsewhere while a worker has the view.
Dropped drop_view(config::Connections& connections, const config::Config& config, const control::RecordId& id,
                  TargetFate fate);

}  // namespace viewtide::admin

#pragma once

#include <optional>
#include <string>

#include "publish/record.h"
#include "refresh/connections.h"

namespace viewtide::refresh {

enum class TargetFate { keep, remove };

struct Dropped {
  bool had_record = false;
  std::optional<mongo::Namespace> target;  // if the view owned one
};

// Forgets a view's records and local state. A target is only ever removed if the view wrote it.
// Throws HeldElsewhere while a worker has the view.
Dropped drop_view(Connections& connections, const config::Config& config, const publish::RecordId& id,
                  TargetFate fate);

}  // namespace viewtide::refresh

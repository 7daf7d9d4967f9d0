#pragma once

#include <span>

#include "control/record.h"

// Moving the checkpoints of views to which nothing has happened, without a refresh.
namespace viewtide::control {

// A record as a refresh has left it.
struct RecordVersion {
  int64_t epoch = 0;
  int64_t sequence = 0;
};

struct IdleAdvance {
  std::string view;
  RecordVersion version;
  IdleSpan span;  // from the checkpoint of that refresh
  Date as_of;
  Date stale_at;
};

// By one request. A record that has been written since its `version` is left alone, and then the result is
// false.
bool advance_idle_views(mongo::Client& client, const std::string& database,
                        std::span<const IdleAdvance> views);

}  // namespace viewtide::control

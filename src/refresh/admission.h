#pragma once

#include "base/error.h"
#include "refresh/connections.h"
#include "refresh/freezing.h"
#include "refresh/inspection.h"
#include "refresh/request.h"

namespace viewtide::refresh {

// What a refresh has found out before its first write.
struct Admission {
  Destination destination;
  Source source;
  Freezing freezing;
  bool adopting = false;  // the view is taking over rows that it did not write
};

// Another worker has given the view a new definition since this one read its configuration.
class Redefined : public HeldElsewhere {
 public:
  using HeldElsewhere::HeldElsewhere;
};

// Runs every check that can refuse a refresh, and writes nothing. `since_configured` runs from when the
// configuration was read.
Admission admit(Connections& connections, const config::View& view, Destination destination,
                const Request& request, const Stopwatch& since_configured);

}  // namespace viewtide::refresh

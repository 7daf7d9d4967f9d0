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
  Date configured_at;     // when this worker read its configuration, by the target's clock
  detect::Provenance of_inputs;
  detect::Provenance of_target;
  std::optional<Doubt> restored;  // an input or the target has been put back from a backup
};

// Another worker has given the view a new definition since this one read its configuration.
class Redefined : public HeldElsewhere {
 public:
  using HeldElsewhere::HeldElsewhere;
};

// Runs every check that can refuse a refresh, and writes nothing. `configured_for` is how old the
// configuration was just before the destination was inspected.
Admission admit(Connections& connections, const config::View& view, Destination destination,
                const Request& request, Duration configured_for);

// Throws what a refresh would throw about the view's definition, before it looks at the target's rows.
void check_definition(Connections& connections, const config::View& view);

}  // namespace viewtide::refresh

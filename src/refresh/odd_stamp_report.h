#pragma once

#include <string>

#include "detect/trackers.h"
#include "publish/checkpointer.h"

namespace viewtide::refresh {

// Tells of a view's documents with odd stamps: in its record always, and in the log when their number
// changes.
class OddStampReport {
 public:
  // Returns the sum over the view's inputs. `trackers` may be null.
  detect::OddStamps update(const std::string& view, const detect::Trackers* trackers,
                           publish::Checkpointer& checkpointer);

 private:
  int64_t reported_ = 0;
};

}  // namespace viewtide::refresh

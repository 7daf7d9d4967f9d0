#pragma once

#include <map>
#include <string>

#include "plan/plan.h"
#include "strategy/delta/pass.h"

namespace viewtide::strategy {

// Whoever mends a document in quarantine, or deletes it, may not move its stamp. So under a watermark each
// such document is read at every refresh, and evaluated again only if its digest has changed.
class FailingVersions {
 public:
  // Both must outlive this object.
  FailingVersions(const StepContext& context, const plan::Watermarks& watermarks)
      : context_(context), watermarks_(watermarks) {}

  // Calls `dirty` for those that differ from what was last noted.
  void find_changed(const std::function<void(size_t step, bson::Value id)>& dirty);
  // For the failures that stand at the end of a pass. Into the store's batch.
  void note();

 private:
  struct Version {
    size_t step = 0;
    bson::Owned id;
    std::string digest;  // empty if the document is gone
  };
  using Versions = std::map<std::string, Version>;

  Versions list_failing() const;
  void read_digests(Versions& versions) const;

  const StepContext& context_;
  const plan::Watermarks& watermarks_;
  Versions read_;  // at the start of the refresh
};

}  // namespace viewtide::strategy

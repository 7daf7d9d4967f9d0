#pragma once

#include "detect/target_tracker.h"
#include "publish/target.h"

namespace viewtide::publish {

// Finds what others have changed in a target of which the view owns fields, and has the record say how far
// that has been done.
class Overwrites {
 public:
  // `tracker` is null where the target has no change stream. The arguments must outlive this object.
  Overwrites(const preflight::Preflight& checked, Checkpointer& checkpointer, detect::TargetTracker* tracker);

  // See Target::find_overwrites.
  std::optional<std::vector<Overwrite>> find();

 private:
  void read_keys(std::span<Overwrite> overwrites) const;

  const preflight::Preflight& checked_;
  Checkpointer& checkpointer_;
  detect::TargetTracker* tracker_;
  bool is_comparison_due_ = false;
};

}  // namespace viewtide::publish

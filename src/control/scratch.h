#pragma once

#include <string>

#include "control/fence.h"
#include "mongo/client.h"

namespace viewtide::control {

// A collection of ours in the target's database, dropped with this object. Its name has the view's epoch in
// it, so a worker that has lost the view cannot write into its successor's.
class ScratchCollection {
 public:
  // Also drops what earlier workers left. `collation` may be missing.
  ScratchCollection(mongo::Client& client, const Fence& fence, bson::Value collation);
  // For a worker that does not hold the view. It has the epoch 0, and is made by the first write to it.
  ScratchCollection(mongo::Client& client, const RecordId& id);
  ~ScratchCollection();
  ScratchCollection(const ScratchCollection&) = delete;
  ScratchCollection& operator=(const ScratchCollection&) = delete;

  const mongo::Namespace& name() const { return name_; }
  // For one that has been given another name.
  void keep() { kept_ = true; }

 private:
  mongo::Client& client_;
  mongo::Namespace name_;
  bool kept_ = false;
};

void drop_scratch_collections(mongo::Client& client, const RecordId& id, int64_t through_epoch);

}  // namespace viewtide::control

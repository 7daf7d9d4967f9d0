#pragma once

#include <string>

#include "mongo/catalog.h"
#include "publish/fence.h"

namespace viewtide::publish {

// A collection that is filled out of readers' sight and then renamed to a target that does not exist yet. Its
// name has the epoch in it, so a worker that has lost the view cannot write into its successor's.
class Staging {
 public:
  // Also drops what earlier workers left. Throws Overtaken if one of them has made the target meanwhile.
  Staging(mongo::Client& client, const Fence& fence, const mongo::Namespace& target, bson::Value collation);

  // Drops the collection unless it has become the target.
  ~Staging();
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  const mongo::Collection& collection() const { return collection_; }
  // Never replaces a collection: throws Overtaken if the target has appeared.
  void rename_to_target();

 private:
  mongo::Client& client_;
  mongo::Namespace target_;
  mongo::Collection collection_;
  bool renamed_ = false;
};

void drop_stagings(mongo::Client& client, const RecordId& id, int64_t through_epoch);

}  // namespace viewtide::publish

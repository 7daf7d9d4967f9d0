#include "control/scratch.h"

#include <fmt/core.h>

#include <cstdlib>

#include "base/hash.h"
#include "bson/builder.h"
#include "mongo/catalog.h"

namespace viewtide::control {
namespace {

using bson::doc;

mongo::Namespace prefix_of(const RecordId& id) {
  return id.collection(fmt::format("staging.{}.", to_hex(digest(id.view).substr(0, 8))));
}

}  // namespace

ScratchCollection::ScratchCollection(mongo::Client& client, const Fence& fence, bson::Value collation)
    : client_(client), name_(prefix_of(fence.id())) {
  drop_scratch_collections(client, fence.id(), fence.epoch());
  name_.collection += std::to_string(fence.epoch());
  client.run_durably(name_.database, doc({{"create", name_.collection}, {"collation", collation}}));
}

ScratchCollection::ScratchCollection(mongo::Client& client, const RecordId& id)
    : client_(client), name_(prefix_of(id)) {
  name_.collection += "0." + random_token();
}

ScratchCollection::~ScratchCollection() {
  try {
    if (!kept_ && !client_.was_unreachable()) {
      client_.run_unconfirmed(name_.database, doc("drop", name_.collection));
    }
  } catch (const std::exception&) {  // the next one drops it
  }
}

void drop_scratch_collections(mongo::Client& client, const RecordId& id, int64_t through_epoch) {
  const mongo::Namespace prefix = prefix_of(id);
  for (const std::string& name : mongo::collections_starting_with(client, prefix)) {
    if (std::strtoll(name.c_str() + prefix.collection.size(), nullptr, 10) > through_epoch) continue;
    client.run_durably(id.database, doc("drop", name));
  }
}

}  // namespace viewtide::control

#include "publish/staging.h"

#include <fmt/core.h>

#include "base/hash.h"
#include "bson/builder.h"

namespace viewtide::publish {
namespace {

using bson::doc;

mongo::Namespace staging_prefix(const RecordId& id) {
  return id.collection(fmt::format("staging.{}.", to_hex(digest(id.view).substr(0, 8))));
}

[[noreturn]] void target_appeared(const mongo::Namespace& target) {
  throw Overtaken(fmt::format("{} was created while the view was being built", target.full_name()));
}

}  // namespace

Staging::Staging(mongo::Client& client, const Fence& fence, const mongo::Namespace& target,
                 bson::Value collation)
    : client_(client), target_(target) {
  drop_stagings(client, fence.id(), fence.epoch());
  if (mongo::describe_collection(client, target).exists()) target_appeared(target);
  mongo::Namespace name = staging_prefix(fence.id());
  name.collection += std::to_string(fence.epoch());
  client.run_durably(name.database, doc({{"create", name.collection}, {"collation", collation}}));
  collection_ = mongo::describe_collection(client, name);
}

Staging::~Staging() {
  try {
    if (!renamed_ && !client_.was_unreachable())
      client_.run_unconfirmed(target_.database, doc("drop", collection_.name.collection));
  } catch (const std::exception&) {  // the next build drops it
  }
}

void Staging::rename_to_target() {
  try {
    client_.run_durably(
        "admin", doc({{"renameCollection", collection_.name.full_name()}, {"to", target_.full_name()}}));
    renamed_ = true;
  } catch (const mongo::Error& error) {
    if (error.code() == mongo::code::kNamespaceExists) target_appeared(target_);
    if (error.code() == mongo::code::kNamespaceNotFound)
      throw Overtaken("the staging collection was dropped");
    throw;
  }
}

void drop_stagings(mongo::Client& client, const RecordId& id, int64_t through_epoch) {
  const mongo::Namespace prefix = staging_prefix(id);
  for (const std::string& name : mongo::collections_starting_with(client, prefix)) {
    if (std::strtoll(name.c_str() + prefix.collection.size(), nullptr, 10) > through_epoch) continue;
    client.run_durably(id.database, doc("drop", name));
  }
}

}  // namespace viewtide::publish

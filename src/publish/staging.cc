#include "publish/staging.h"

#include <fmt/core.h>

#include "base/hash.h"
#include "base/pause_point.h"
#include "bson/builder.h"
#include "publish/indexes.h"

namespace viewtide::publish {
namespace {

using bson::doc;

mongo::Namespace staging_prefix(const RecordId& id) {
  return id.collection(fmt::format("staging.{}.", to_hex(digest(id.view).substr(0, 8))));
}

[[noreturn]] void target_appeared(const mongo::Namespace& target) {
  throw Overtaken(fmt::format("{} was created while the view was being built", target.full_name()));
}

// Its name has the epoch in it, so a worker that has lost the view cannot write into its successor's.
class Staging {
 public:
  // Also drops what earlier workers left.
  Staging(mongo::Client& client, const Fence& fence, const mongo::Namespace& target, bson::Value collation);
  // Drops the collection unless it has become the target.
  ~Staging();
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;

  const mongo::Collection& collection() const { return collection_; }
  void rename_to_target();

 private:
  mongo::Client& client_;
  mongo::Namespace target_;
  mongo::Collection collection_;
  bool renamed_ = false;
};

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
    if (!renamed_ && !client_.was_unreachable()) {
      client_.run_unconfirmed(target_.database, doc("drop", collection_.name.collection));
    }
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
    if (error.code() == mongo::code::kNamespaceNotFound) {
      throw Overtaken("the staging collection was dropped");
    }
    throw;
  }
}

}  // namespace

void create_target(mongo::Client& client, Fence& fence, const config::View& view, bson::Value collation,
                   Publication publication, const std::function<void(const mongo::Namespace&)>& fill) {
  Staging staging(client, fence, view.target, collation);
  const mongo::Namespace& name = staging.collection().name;
  // Unique indexes come first, so that a row that breaks one can be named. The rest are quicker to build
  // last.
  const std::vector<bson::Owned> indexes = wanted_indexes(view);
  std::vector<bson::Owned> unique = indexes;
  std::erase_if(unique, [](const bson::Owned& index) { return !index["unique"].is_truthy(); });
  create_indexes(client, name, unique);
  fill(name);
  create_indexes(client, name, missing_indexes(indexes, unique));

  // A rename keeps the UUID, so the record can own the target before it appears.
  publication.contents.target_uuid = staging.collection().uuid;
  publication.contents.staged = true;
  fence.set(bson::with(publication.unfinished(), "indexes", bson::array_of(indexes)));
  staging.rename_to_target();
  pause_point("renamed");
  publication.contents.staged = false;
  fence.set(publication.finished());
  pause_point("checkpointed");
}

void drop_stagings(mongo::Client& client, const RecordId& id, int64_t through_epoch) {
  const mongo::Namespace prefix = staging_prefix(id);
  for (const std::string& name : mongo::collections_starting_with(client, prefix)) {
    if (std::strtoll(name.c_str() + prefix.collection.size(), nullptr, 10) > through_epoch) continue;
    client.run_durably(id.database, doc("drop", name));
  }
}

}  // namespace viewtide::publish

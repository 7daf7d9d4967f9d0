#include "publish/staging.h"

#include <fmt/core.h>

#include "base/hash.h"
#include "base/pause_point.h"
#include "bson/builder.h"
#include "control/scratch.h"
#include "publish/indexes.h"

namespace viewtide::publish {
namespace {

using bson::doc;

[[noreturn]] void target_appeared(const mongo::Namespace& target) {
  throw ConcurrentChange(fmt::format("{} was created while the view was being built", target.full_name()));
}

void rename(mongo::Client& client, const mongo::Namespace& staging, const mongo::Namespace& target) {
  try {
    client.run_durably("admin", doc({{"renameCollection", staging.full_name()}, {"to", target.full_name()}}));
  } catch (const mongo::Error& error) {
    if (error.code() == mongo::code::kNamespaceExists) target_appeared(target);
    if (error.code() == mongo::code::kNamespaceNotFound) {
      throw ConcurrentChange("the staging collection was dropped");
    }
    throw;
  }
}

}  // namespace

void create_target(mongo::Client& client, control::Fence& fence, const config::View& view,
                   bson::Value collation, Publication publication,
                   const std::function<void(const mongo::Namespace&)>& fill) {
  if (mongo::describe_collection(client, view.target).exists()) target_appeared(view.target);
  control::ScratchCollection staging(client, fence, collation);
  const mongo::Namespace& name = staging.name();
  const std::string uuid = mongo::describe_collection(client, name).uuid;
  // Unique indexes come first, so that a row that breaks one can be named. The rest are quicker to build
  // last.
  const std::vector<bson::Owned> indexes = wanted_indexes(view, publication.owns());
  std::vector<bson::Owned> unique = indexes;
  std::erase_if(unique, [](const bson::Owned& index) { return !index["unique"].is_truthy(); });
  create_indexes(client, fence, name, unique);
  fill(name);
  create_indexes(client, fence, name, missing_indexes(indexes, unique));

  // A rename keeps the UUID, so the record can own the target before it appears.
  publication.contents.target_uuid = uuid;
  publication.contents.staged = true;
  fence.set(bson::with(publication.unfinished(), "indexes", bson::array_of(indexes)));
  rename(client, name, view.target);
  staging.keep();
  pause_point("renamed");
  publication.contents.staged = false;
  const mongo::Collection created{.name = view.target, .kind = mongo::Kind::collection};
  publication.contents.of_target =
      detect::Provenance::observe(client, mongo::describe_deployment(client), {&created, 1});
  fence.set(publication.finished());
  pause_point("checkpointed");
}

}  // namespace viewtide::publish

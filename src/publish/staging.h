#pragma once

#include <functional>

#include "publish/checkpointer.h"

namespace viewtide::publish {

// Makes a target that does not exist. `fill` writes the rows into a staging collection, which is then
// renamed, so readers see the target whole or not at all. Never replaces a collection: throws
// ConcurrentChange if one has appeared.
void create_target(mongo::Client& client, control::Fence& fence, const config::View& view,
                   bson::Value collation, Publication publication,
                   const std::function<void(const mongo::Namespace&)>& fill);

}  // namespace viewtide::publish

#pragma once

#include <vector>

#include "config/config.h"
#include "control/fence.h"
#include "mongo/catalog.h"

namespace viewtide::publish {

// The unique index on a custom key, then the configured indexes, each with a name. A view that inserts
// nothing leaves the first to the application.
std::vector<bson::Owned> wanted_indexes(const config::View& view, const plan::Ownership& owns);

// Those of `wanted` that `existing` lacks. An index counts whatever it is called.
std::vector<bson::Owned> missing_indexes(const std::vector<bson::Owned>& wanted,
                                         const std::vector<bson::Owned>& existing);

void create_indexes(mongo::Client& client, const control::Fence& fence, const mongo::Namespace& collection,
                    const std::vector<bson::Owned>& indexes);

// Throws if the server refuses one of the view's indexes. It tries them on an empty collection, which it
// drops.
void try_indexes(mongo::Client& client, const config::View& view, const plan::Ownership& owns);

// Drops the indexes that we created and no longer want, and creates the missing ones. `ours` is the record's
// list, and is kept up to date.
void align_indexes(mongo::Client& client, control::Fence& fence, const std::vector<bson::Owned>& wanted,
                   const mongo::Collection& target, std::vector<bson::Owned>& ours);

}  // namespace viewtide::publish

#pragma once

#include <optional>

#include "bson/collation.h"
#include "mongo/client.h"

// Has the server make a collation's keys, by an operator that MongoDB does not document.
namespace viewtide::mongo {

// A digest of the keys of some sample strings, which differs between releases whose keys do. Nothing if the
// server lacks the operator, or does not allow it.
std::optional<std::string> sample_collation_keys(Client& client, const std::string& database,
                                                 bson::Value options);

// It has a connection of its own, and throws ConcurrentChange if a server's keys do not match `samples`.
bson::Collation collation_on(const Uri& uri, const std::string& database, bson::Value options,
                             const std::string& samples);

}  // namespace viewtide::mongo

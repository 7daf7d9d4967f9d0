#pragma once

#include <span>

#include "plan/stage.h"

// The key of a $group, or the partition of a $setWindowFields.
namespace viewtide::plan {

// Those that vary, by name: a constant tells no two groups apart. A key that is not a document has one,
// unnamed.
std::vector<bson::Field> key_parts_of(const Stage& keyed);

// Where the last stage's rows hold a part of the first one's key unchanged, if they do. A path within
// `row_key` comes first, since that has an index.
std::optional<std::string> find_in_rows(const bson::Field& part, std::span<const Stage> from_keyed,
                                        std::span<const std::string> row_key);

bool is_in_key(const std::string& path, std::span<const std::string> row_key);

}  // namespace viewtide::plan

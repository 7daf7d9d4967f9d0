#pragma once

#include <string_view>
#include <vector>

#include "bson/value.h"

// The typed values of mongosh and Extended JSON. Each throws SyntaxError at `offset`.
namespace viewtide::bson {

// The value of a call such as ISODate('2024-01-01') or new Long(5).
Owned construct(size_t offset, std::string_view name, const std::vector<Owned>& arguments);

// The value that a document such as {$oid: '...'} stands for. Any other document stands for itself.
Owned unwrap_extended_json(size_t offset, Owned document);

}  // namespace viewtide::bson

#pragma once

#include <span>
#include <string_view>

#include "bson/value.h"
#include "mongo/catalog.h"

// Query filters in which stored values stay data, and which use an index on the field.
namespace viewtide::mongo {

// `field` equals `value`, in the form that takes the server's shortcut for _id.
bson::Owned equals(std::string_view field, bson::Value value);

// `field` equals one of `values`. For arrays in the field, so does any element.
bson::Owned equals_any(std::string_view field, std::span<const bson::Value> values);

// The first stages of a pipeline over the documents with these _ids, which read no others.
bson::Owned documents_with_ids(const Collection& collection, std::span<const bson::Value> ids);

// from <= _id < to, in the order of the _id index, across types. A missing bound is open.
bson::Owned id_range(bson::Value from, bson::Value to);

// Each of the queries holds. Missing ones are left out.
bson::Owned all_of(std::initializer_list<bson::Owned> queries);

}  // namespace viewtide::mongo

#pragma once

#include <string>
#include <vector>

#include "bson/collation.h"
#include "bson/value.h"

namespace viewtide::dataflow {

// The fields that tell a view's rows apart.
class RowKey {
 public:
  explicit RowKey(std::vector<std::string> fields, bson::Collation collation = {})
      : fields_(std::move(fields)), collation_(std::move(collation)) {}

  const std::vector<std::string>& fields() const { return fields_; }
  const bson::Collation& collation() const { return collation_; }
  bool is_id() const { return fields_.size() == 1 && fields_[0] == "_id"; }
  // Whether the row can only be told apart by an _id of our making.
  bool needs_made_id(bson::Value row) const;

  // { field: value, ... } in the key's order. What is missing counts as null, as it does in a unique index.
  bson::Owned values_of(bson::Value row) const;
  // Equal for rows whose keys the server holds equal.
  std::string encode(bson::Value values) const;
  // Says that the keys of these rows are about to be encoded.
  void expect(std::span<const bson::Value> rows) const;

 private:
  std::vector<std::string> fields_;
  bson::Collation collation_;
};

// The server stores _id first, and rows are compared with the target's byte for byte. `id` may be missing.
bson::Owned with_id_first(bson::Value row, bson::Value id);

// An ObjectId that depends on `seed` alone.
bson::Owned made_id(std::string_view seed);

}  // namespace viewtide::dataflow

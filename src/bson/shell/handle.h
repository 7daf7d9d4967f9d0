#pragma once

#include <optional>
#include <string>

#include "bson/builder.h"

namespace viewtide::bson {

// Something that the text names and does not define, such as `db.orders`, `Order` or `process.env.URI`. It
// has no value. All that is known of it is which database and collection it may stand for.
struct Handle {
  enum class Kind { unknown, client, database, collection, cursor };

  Kind kind = Kind::unknown;
  size_t offset = 0;
  std::string name;  // as written, with its dots
  std::string database;
  std::string collection;

  static Handle named(size_t offset, const std::string& name);
  // `client.shop`, `db.orders` and `db['orders']`.
  Handle member(const std::string& key) const;
  // Whether the name is `ending`, or that as a member, as `mongoose.Types.ObjectId` is `ObjectId`.
  bool is(std::string_view ending) const;

  // For a call that only connects, finds a module or prints: what it gives. Its arguments do not matter.
  std::optional<Handle> after_harmless_call() const;
  // For a method such as `collection('orders')` or `db('shop')`: whether it is one, and what it gives.
  static bool selects(std::string_view method);
  Handle selected(std::string_view method, std::string_view chosen) const;

  // What it stands for as a value, as `pymongo.ASCENDING` does. Otherwise throws SyntaxError.
  Owned value() const;
};

}  // namespace viewtide::bson

#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "bson/value.h"

namespace viewtide::bson {

// How a view compares strings. A collation gives each string a key, whose bytes compare as the strings
// should. Only the server can make those, so they are fetched and cached. Copies share the cache, and are
// thread-safe.
class Collation {
 public:
  // Gives a key for each text, in order.
  using Fetch = std::function<std::vector<std::string>(std::span<const std::string_view> texts)>;

  // The simple one, by bytes.
  Collation() = default;
  Collation(Owned options, Fetch fetch);

  bool is_simple() const { return shared_ == nullptr; }
  // As a command takes them. Missing for the simple one.
  Value options() const;

  // Fetches the keys for all strings in these values at once. Without this, each takes a request of its own.
  void expect(std::span<const Value> values) const;
  // The value with each of its strings replaced by its key, at any depth.
  Owned comparable(Value value) const;
  // See ordered_key.h.
  std::string ordered_key(Value value) const;
  void append_ordered_key(std::string& out, Value value) const;

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

// Whether any collation could matter to the value.
bool has_string(Value value);

}  // namespace viewtide::bson

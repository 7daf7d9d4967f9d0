#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace viewtide::state {

// The parts of a key, to be joined.
using KeyParts = std::initializer_list<std::string_view>;

// Writes that a Store commits together. Of several to one key, the last one counts.
class Batch {
 public:
  struct Write {
    std::string_view key;
    std::optional<std::string_view> value;  // nothing to erase the key
  };

  void put(KeyParts key, std::string_view value);
  void erase(KeyParts key);

  bool empty() const { return entries_.empty(); }
  size_t bytes() const { return arena_.size(); }
  // One write per key, in key order. Valid until the batch changes.
  std::vector<Write> sorted() const;
  void clear();

 private:
  struct Entry {
    size_t offset;
    uint32_t key_size;
    bool erases;
  };
  void add_key(KeyParts key, bool erases);

  std::string arena_;
  std::vector<Entry> entries_;
};

}  // namespace viewtide::state

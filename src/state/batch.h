#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/memory.h"

namespace viewtide::state {

// The parts of a key, to be joined.
using KeyParts = std::initializer_list<std::string_view>;

// Writes that a Store commits together. Of several to one key, the last one counts.
class Batch {
 public:
  using Value = std::optional<std::string_view>;  // nothing to erase the key

  void put(KeyParts key, std::string_view value);
  void erase(KeyParts key);

  bool empty() const { return entries_.empty(); }
  size_t bytes() const { return arena_.size(); }
  // Large batches are the cheapest to commit, and this is as large as they should grow.
  bool is_large() const { return bytes() + entries_.size() * sizeof(Entry) >= large_bytes(); }

  using Visit = std::function<void(std::string_view, Value)>;
  // Hands over one write per key, in key order, and leaves the batch empty.
  void drain(const Visit& visit);
  // The same on two threads: one visits about the lower half of the keys, and the other the rest.
  void drain(const Visit& lower, const Visit& upper);

 private:
  struct Entry {
    uint64_t digit;  // while sorting: the eight bytes of the key that are being compared
    uint64_t offset;
    uint32_t key_size;
    uint32_t value_size;
  };
  static constexpr uint32_t kErased = UINT32_MAX;

  static size_t large_bytes() { return memory_share(size_t{80} << 20U); }
  void add(KeyParts key, std::string_view value, uint32_t value_size);
  std::string_view key_of(const Entry& entry) const { return {arena_.data() + entry.offset, entry.key_size}; }
  void prefetch(std::span<const Entry> entries, size_t at) const;
  void sort(std::span<Entry> entries, size_t depth) const;
  void visit_in_order(std::span<Entry> entries, const Visit& visit) const;
  void clear();

  std::string arena_;
  std::vector<Entry> entries_;
};

}  // namespace viewtide::state

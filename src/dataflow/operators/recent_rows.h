#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/memory.h"

namespace viewtide::dataflow {

// The rows that the latest changes have left under their keys, where that can be told without reading the
// store. Rule: while the outbox is empty, no key has two rows. So a key whose first change since then is a
// removal has no row, and then only what is added to it.
class RecentRows {
 public:
  // For a moment at which the outbox is empty. Nothing is known before the first call.
  void start() {
    rows_.clear();
    room_ = memory_share(size_t{4} << 20U);
  }

  void note_removed(const std::string& key) {
    if (!has_room(key.size())) return;
    const auto [entry, first] = rows_.try_emplace(key);
    if (first || entry->second) entry->second.emplace();
  }

  void note_added(const std::string& key, std::string_view stored) {
    if (!has_room(key.size() + stored.size())) return;
    std::optional<std::string>& row = rows_[key];
    row = row && row->empty() ? std::optional<std::string>(stored) : std::nullopt;
  }

  // Empty if the key has no row, and nothing if the store has to tell.
  std::optional<std::string_view> find(const std::string& key) const {
    const auto entry = rows_.find(key);
    if (entry == rows_.end()) return std::nullopt;
    return entry->second;
  }

 private:
  bool has_room(size_t bytes) {
    constexpr size_t kBytesPerEntry = 100;
    if (room_ == 0) return false;
    room_ -= std::min(room_, bytes + kBytesPerEntry);
    if (room_ == 0) rows_.clear();
    return room_ > 0;
  }

  std::unordered_map<std::string, std::optional<std::string>> rows_;
  size_t room_ = 0;
};

}  // namespace viewtide::dataflow

#include "state/batch.h"

#include <algorithm>

namespace viewtide::state {

void Batch::add_key(KeyParts key, bool erases) {
  const size_t offset = arena_.size();
  for (const std::string_view part : key) arena_ += part;
  entries_.push_back({offset, static_cast<uint32_t>(arena_.size() - offset), erases});
}

void Batch::put(KeyParts key, std::string_view value) {
  add_key(key, false);
  arena_ += value;
}

void Batch::erase(KeyParts key) { add_key(key, true); }

std::vector<Batch::Write> Batch::sorted() const {
  std::vector<Write> writes;
  writes.reserve(entries_.size());
  // Latest first, so that it is the one that std::unique keeps.
  std::string_view rest = arena_;
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    const std::string_view bytes = rest.substr(entry->offset);
    rest = rest.substr(0, entry->offset);
    writes.push_back({bytes.substr(0, entry->key_size),
                      entry->erases ? std::nullopt : std::optional(bytes.substr(entry->key_size))});
  }
  std::ranges::stable_sort(writes, {}, &Write::key);
  writes.erase(std::ranges::unique(writes, {}, &Write::key).begin(), writes.end());
  return writes;
}

void Batch::clear() {
  arena_.clear();
  entries_.clear();
}

}  // namespace viewtide::state

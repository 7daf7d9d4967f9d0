#include "state/batch.h"

#include <algorithm>
#include <array>

#include "base/bytes.h"

namespace viewtide::state {
namespace {

constexpr size_t kSmallBatch = 20'000;
constexpr size_t kDigitBytes = sizeof(uint64_t);

uint64_t digit_at(std::string_view key, size_t depth) {
  std::array<char, kDigitBytes> bytes{};
  if (depth < key.size()) key.copy(bytes.data(), kDigitBytes, depth);
  return __builtin_bswap64(load<uint64_t>(bytes.data()));
}

}  // namespace

void Batch::add(KeyParts key, std::string_view value, uint32_t value_size) {
  // Pages that are never touched cost nothing, while growing by doubling would copy and hold both sizes.
  if (entries_.size() == kSmallBatch) {
    arena_.reserve(2 * large_bytes());
    entries_.reserve(large_bytes() / sizeof(Entry));
  }
  const size_t offset = arena_.size();
  for (const std::string_view part : key) arena_ += part;
  entries_.push_back({.offset = offset,
                      .key_size = static_cast<uint32_t>(arena_.size() - offset),
                      .value_size = value_size});
  arena_ += value;
}

void Batch::put(KeyParts key, std::string_view value) {
  add(key, value, static_cast<uint32_t>(value.size()));
}

void Batch::erase(KeyParts key) { add(key, {}, kErased); }

// Keys share long prefixes and lie scattered over the arena. Comparing them eight bytes at a time, as numbers
// held in the entries, touches each key a few times instead of once per comparison.
void Batch::sort(std::span<Entry> entries, size_t depth) {
  constexpr size_t kFewEntries = 16;
  constexpr size_t kDeepest = 64;
  if (entries.size() <= kFewEntries || depth >= kDeepest) {
    std::ranges::sort(entries, {},
                      [&](const Entry& entry) { return std::pair(key_of(entry), entry.offset); });
    return;
  }
  for (Entry& entry : entries) entry.digit = digit_at(key_of(entry), depth);
  if (!std::ranges::is_sorted(entries, {}, &Entry::digit)) {
    std::ranges::stable_sort(entries, {}, &Entry::digit);
  }
  while (!entries.empty()) {
    const auto end =
        std::ranges::find_if(entries, [&](const Entry& entry) { return entry.digit != entries[0].digit; });
    const auto ties = entries.first(end - entries.begin());
    entries = entries.subspan(ties.size());
    if (ties.size() > 1) sort(ties, depth + kDigitBytes);
  }
}

void Batch::drain(const std::function<void(std::string_view, Value)>& visit) {
  sort(entries_, 0);
  for (size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    if (i + 1 < entries_.size() && key_of(entry) == key_of(entries_[i + 1])) continue;
    const char* value = arena_.data() + entry.offset + entry.key_size;
    visit(key_of(entry), entry.value_size == kErased ? Value() : Value({value, entry.value_size}));
  }
  arena_.clear();
  entries_.clear();
}

}  // namespace viewtide::state

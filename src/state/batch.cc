#include "state/batch.h"

#include <boost/sort/spreadsort/integer_sort.hpp>

#include <algorithm>
#include <array>
#include <future>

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

// Entries in key order lie scattered over the arena, so a walk over them asks for each a little ahead.
void Batch::prefetch(std::span<const Entry> entries, size_t at) const {
  constexpr size_t kAhead = 16;
  if (at + kAhead >= entries.size()) return;
  const std::string_view key = key_of(entries[at + kAhead]);
  prefetch_bytes(key.data(), key.size());
}

// Keys share long prefixes. Comparing them eight bytes at a time, as numbers
// held in the entries, touches each key a few times instead of once per comparison.
void Batch::sort(std::span<Entry> entries, size_t depth) const {
  constexpr size_t kFewEntries = 16;
  constexpr size_t kDeepest = 64;
  if (entries.size() <= kFewEntries || depth >= kDeepest) {
    std::ranges::sort(entries, {},
                      [&](const Entry& entry) { return std::pair(key_of(entry), entry.offset); });
    return;
  }
  for (size_t i = 0; i < entries.size(); ++i) {
    prefetch(entries, i);
    entries[i].digit = digit_at(key_of(entries[i]), depth);
  }
  if (!std::ranges::is_sorted(entries, {}, &Entry::digit)) {
    boost::sort::spreadsort::integer_sort(
        entries.begin(), entries.end(), [](const Entry& entry, unsigned bits) { return entry.digit >> bits; },
        [](const Entry& left, const Entry& right) { return left.digit < right.digit; });
  }
  for (size_t first = 0, end = 0; first < entries.size(); first = end) {
    for (; end < entries.size() && entries[end].digit == entries[first].digit; ++end) prefetch(entries, end);
    if (end - first > 1) sort(entries.subspan(first, end - first), depth + kDigitBytes);
  }
}

void Batch::visit_in_order(std::span<Entry> entries, const Visit& visit) const {
  sort(entries, 0);
  for (size_t i = 0; i < entries.size(); ++i) {
    prefetch(entries, i);
    const Entry& entry = entries[i];
    if (i + 1 < entries.size() && key_of(entry) == key_of(entries[i + 1])) continue;
    const char* value = arena_.data() + entry.offset + entry.key_size;
    visit(key_of(entry), entry.value_size == kErased ? Value() : Value({value, entry.value_size}));
  }
}

void Batch::drain(const Visit& visit) {
  visit_in_order(entries_, visit);
  clear();
}

void Batch::drain(const Visit& lower, const Visit& upper) {
  constexpr size_t kSampleSize = 1001;
  std::vector<std::string_view> sample;
  sample.reserve(kSampleSize);
  for (size_t i = 0; i < kSampleSize; ++i) {
    sample.push_back(key_of(entries_.at(i * entries_.size() / kSampleSize)));
  }
  std::ranges::sort(sample);
  const auto rest = std::ranges::stable_partition(
      entries_, [&](const Entry& entry) { return key_of(entry) < sample[kSampleSize / 2]; });
  auto other = std::async(std::launch::async, [&] { visit_in_order(rest, upper); });
  visit_in_order({entries_.begin(), rest.begin()}, lower);
  other.get();
  clear();
}

void Batch::clear() {
  arena_.clear();
  entries_.clear();
}

}  // namespace viewtide::state

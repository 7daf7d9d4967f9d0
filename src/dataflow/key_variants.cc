#include "dataflow/key_variants.h"

#include <algorithm>

namespace viewtide::dataflow {

void KeyVariants::add(std::string_view packed, int64_t times) {
  auto* entry = std::ranges::lower_bound(counts_, packed, std::less(), &Count::first);
  if (entry == counts_.end() || entry->first != packed) entry = counts_.emplace(entry, packed, 0);
  entry->second += times;
  if (entry->second == 0) counts_.erase(entry);
}

void KeyVariants::add(const KeyVariants& other) {
  for (const auto& [packed, count] : other.counts_) add(packed, count);
}

void KeyVariants::save(std::string& out) const {
  append_little_endian(out, static_cast<uint32_t>(counts_.size()));
  for (const auto& [packed, count] : counts_) {
    append_sized(out, packed);
    append_little_endian(out, count);
  }
}

void KeyVariants::load(ByteReader& in) {
  for (auto left = in.number<uint32_t>(); left > 0; --left) {
    const std::string_view packed = in.sized();
    counts_.emplace_back(packed, in.number<int64_t>());
  }
}

}  // namespace viewtide::dataflow

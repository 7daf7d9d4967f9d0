#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace viewtide {

// The candidate with the fewest edits from `word`, for "did you mean". Empty if there is no candidate.
std::string_view nearest(std::string_view word, const std::vector<std::string_view>& candidates);

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

// "1 row", "2 rows".
std::string counted(int64_t count, std::string_view noun);

// Cuts long text at a character boundary and marks the cut.
std::string shortened(std::string_view text, size_t most_bytes);

constexpr bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

// Whether a list, or a braced list of words, holds `item`.
template <typename List = std::initializer_list<std::string_view>, typename Item>
bool one_of(const Item& item, const List& list) {
  for (const auto& candidate : list) {
    if (candidate == item) return true;
  }
  return false;
}

}  // namespace viewtide

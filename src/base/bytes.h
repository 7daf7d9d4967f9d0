#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

// Fixed-width numbers and length-prefixed strings, as BSON and the state store lay them out.
namespace viewtide {

static_assert(std::endian::native == std::endian::little, "BSON numbers are read in place");

template <typename Number>
Number load(const char* bytes) {
  Number number;
  std::memcpy(&number, bytes, sizeof number);
  return number;
}

template <typename Number>
void append_little_endian(std::string& out, Number number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

// Big-endian unsigned numbers sort as their bytes do.
inline void append_big_endian(std::string& out, uint32_t number) {
  append_little_endian(out, __builtin_bswap32(number));
}
inline void append_big_endian(std::string& out, uint64_t number) {
  append_little_endian(out, __builtin_bswap64(number));
}

// Reverses the order in which encodings sort, provided that none is a prefix of another.
inline void invert_from(std::string& bytes, size_t start) {
  for (size_t i = start; i < bytes.size(); ++i) bytes[i] = static_cast<char>(~bytes[i]);
}

inline void append_sized(std::string& out, std::string_view bytes) {
  append_little_endian(out, static_cast<uint32_t>(bytes.size()));
  out += bytes;
}

// Reads back what the append functions wrote. Throws std::out_of_range where the input is cut short.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool done() const { return rest_.empty(); }
  std::string_view sized() { return take(number<uint32_t>()); }

  template <typename Number>
  Number number() {
    return load<Number>(take(sizeof(Number)).data());
  }

 private:
  std::string_view take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_ = rest_.substr(size);
    return taken;
  }

  std::string_view rest_;
};

}  // namespace viewtide

#include "base/hash.h"

#include <absl/strings/escaping.h>
#include <xxhash.h>

#include <random>

namespace viewtide {

std::string digest(std::string_view bytes) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, XXH3_128bits(bytes.data(), bytes.size()));
  return {std::begin(canonical.digest), std::end(canonical.digest)};
}

std::string to_hex(std::string_view bytes) { return absl::BytesToHexString({bytes.data(), bytes.size()}); }

std::string random_token() {
  std::random_device entropy;
  std::string bytes(12, '\0');
  for (char& byte : bytes) byte = static_cast<char>(entropy());
  return to_hex(bytes);
}

}  // namespace viewtide

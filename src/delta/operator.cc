#include "delta/operator.h"

#include "base/bytes.h"

namespace viewtide::delta {

void Member::append_to(std::string& key) const { append_identity_to(key += order); }

void Member::append_identity_to(std::string& key) const {
  (key += branch) += origin;
  append_big_endian(key, ordinal);
}

}  // namespace viewtide::delta

#include "delta/operator.h"

#include "base/bytes.h"

namespace viewtide::delta {

void Member::append_to(std::string& key) const {
  key += origin;
  append_big_endian(key, ordinal);
}

}  // namespace viewtide::delta

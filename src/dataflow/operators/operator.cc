#include "dataflow/operators/operator.h"

#include "base/bytes.h"

namespace viewtide::dataflow {

std::string Member::place() const {
  std::string key;
  append_place(key);
  return key;
}

void Member::append_place(std::string& key) const {
  ((key += order) += branch) += origin;
  append_big_endian(key, ordinal);
}

uint16_t Member::branch_number() const {
  return branch.empty() ? 0 : __builtin_bswap16(load<uint16_t>(branch.data()));
}

}  // namespace viewtide::dataflow

#include "dataflow/operators/operator.h"

#include "base/bytes.h"

namespace viewtide::dataflow {

std::string Member::place() const {
  std::string key(order);
  (key += branch) += origin;
  append_big_endian(key, ordinal);
  return key;
}

}  // namespace viewtide::dataflow

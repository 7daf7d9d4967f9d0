#pragma once

#include <absl/container/inlined_vector.h>

#include <string>

#include "base/bytes.h"

namespace viewtide::dataflow {

// Members spell one value in different ways, such as 1 and 1.0. This counts the members with each packed
// variant, and shows one that some member has.
class KeyVariants {
 public:
  void add(std::string_view packed, int64_t times);
  void add(const KeyVariants& other);

  bool empty() const { return counts_.empty(); }
  const std::string& shown() const { return counts_.front().first; }

  void save(std::string& out) const;
  void load(ByteReader& in);

 private:
  using Count = std::pair<std::string, int64_t>;
  absl::InlinedVector<Count, 1> counts_;
};

}  // namespace viewtide::dataflow

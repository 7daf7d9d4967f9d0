#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "state/store.h"

namespace viewtide::state {

// Reads the values of ascending keys under one prefix. Where the keys lie close together, this walks from one
// to the next instead of searching every table file for each. Good until the next commit.
class Lookup {
 public:
  // `store` must outlive this object.
  Lookup(const Store& store, std::string prefix) : store_(store), prefix_(std::move(prefix)) {}

  // Empty where there is none.
  std::string value(std::string_view key);

 private:
  const Store& store_;
  std::string prefix_;

  std::optional<Scan> scan_;
  int point_reads_ = 0;
};

}  // namespace viewtide::state

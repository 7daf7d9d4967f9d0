#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "bson/collation.h"
#include "plan/join_key.h"

namespace viewtide::dataflow {

// The data holds something that only the server can join in its own way. The message says what.
class NeedsServerJoins : public Error {
 public:
  using Error::Error;
};

// The keys of one row of a join, sorted. Rows match if they have one in common. No key starts with another.
std::vector<std::string> join_keys(bson::Value operands, const plan::JoinKey& plan,
                                   const bson::Collation& collation);

// The values that those are made of.
void list_key_values(bson::Value operands, const plan::JoinKey& plan, std::vector<bson::Value>& values);

}  // namespace viewtide::dataflow

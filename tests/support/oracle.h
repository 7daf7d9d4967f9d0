#pragma once

#include <string>
#include <vector>

#include "bson/value.h"

// The tests' own idea of "the same result". It shares no code with `viewtide verify`, which is under test.
namespace viewtide::test {

// With `by_value`, 1 may stand for 1.0, as it always may in a group's key, and top-level fields may come in
// any order.
enum class Numbers { same_type, by_value };

// Empty if the two hold the same rows in any order; otherwise, the rows that only one of them has. An
// expected row with no _id matches any _id. Doubles may differ in their last digits.
std::string difference(std::vector<bson::Owned> expected, std::vector<bson::Owned> actual, Numbers numbers);

}  // namespace viewtide::test

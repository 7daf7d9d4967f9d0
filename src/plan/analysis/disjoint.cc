#include "plan/analysis/disjoint.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "plan/stage.h"

namespace viewtide::plan {
namespace {

// What a query allows one field to hold. Values are ordered keys, so that ranges compare as the server's do.
struct Allowed {
  std::optional<std::set<std::string>> only;
  std::set<std::string> never;
  std::string least;
  std::string beyond = "\xff\xff";
  bool must_exist = false;
  bool must_be_missing = false;

  void restrict_to(bson::Value values) {
    std::set<std::string> keys;
    for (const bson::Field& value : values) {
      if (value.value.is(bson::Type::regex) || value.value.is(bson::Type::array)) return;
      std::string key = bson::ordered_key(value.value);
      if (!only || only->contains(key)) keys.insert(std::move(key));
    }
    only = std::move(keys);
  }

  // No key is a prefix of another, so one more byte makes the least key above it.
  void add(std::string_view test, bson::Value operand) {
    if (test == "$eq") restrict_to(bson::array({operand}));
    if (test == "$in") restrict_to(operand);
    if (test == "$ne") never.insert(bson::ordered_key(operand));
    if (test == "$nin") {
      for (const bson::Field& value : operand) never.insert(bson::ordered_key(value.value));
    }
    if (test == "$exists") (operand.is_truthy() ? must_exist : must_be_missing) = true;
    if (test == "$exists" && !operand.is_truthy()) restrict_to(bson::array({nullptr}));
    if (one_of(test, {"$gt", "$gte"})) {
      least = std::max(least, bson::ordered_key(operand) + std::string(test == "$gt" ? 1 : 0, '\0'));
    }
    if (one_of(test, {"$lt", "$lte"})) {
      beyond = std::min(beyond, bson::ordered_key(operand) + std::string(test == "$lte" ? 1 : 0, '\0'));
    }
  }

  bool is_empty() const {
    const auto is_possible = [&](const std::string& key) {
      return key >= least && key < beyond && !never.contains(key);
    };
    return (must_exist && must_be_missing) || least >= beyond ||
           (only && std::ranges::none_of(*only, is_possible));
  }
};

}  // namespace

bool are_disjoint(bson::Value first, bson::Value second) {
  if (!first.present() || !second.present()) return false;
  std::map<std::string, Allowed> fields;
  for (const bson::Value query : {first, second}) {
    for (const bson::Owned& condition : conditions_of(query)) {
      if (condition.first_name().starts_with('$')) continue;
      Allowed& allowed = fields[std::string(condition.first_name())];
      const bson::Value tests = condition.first();
      if (!tests.first_name().starts_with('$')) {
        allowed.add("$eq", tests);
        continue;
      }
      for (const auto& [test, operand] : tests) allowed.add(test, operand);
    }
  }
  return std::ranges::any_of(fields, [](const auto& field) { return field.second.is_empty(); });
}

}  // namespace viewtide::plan

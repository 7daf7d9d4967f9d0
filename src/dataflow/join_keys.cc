#include "dataflow/join_keys.h"

#include <algorithm>

#include "base/hash.h"

namespace viewtide::dataflow {
namespace {

using bson::Type;
using bson::Value;
using Any = plan::JoinKey::Any;

std::pair<std::string_view, std::string_view> first_and_rest(std::string_view path) {
  const size_t dot = path.find('.');
  return {path.substr(0, dot), dot == std::string_view::npos ? "" : path.substr(dot + 1)};
}

// A path leads through the documents in an array, and an array at its end stands for its elements.
void list_local(Value value, std::string_view path, std::vector<Value>& values) {
  if (path.empty() && !value.is(Type::array)) {
    if (value.present()) values.push_back(value);
    return;
  }
  const auto [name, rest] = first_and_rest(path);
  if (value.is(Type::document)) return list_local(value[name], rest, values);
  for (const auto& [index, element] : value) {
    if (path.empty()) {
      values.push_back(element);
    } else if (element.is(Type::document)) {
      list_local(element[name], rest, values);
    }
  }
}

// A query also matches an array whole, and matches null where a document lacks the path.
void list_foreign(Value value, std::string_view path, std::vector<Value>& values) {
  const auto [name, rest] = first_and_rest(path);
  if (path.empty()) {
    values.push_back(value.present() ? value : bson::kNull);
    if (value.is(Type::array)) list_local(value, path, values);
  } else if (value.is(Type::array)) {
    for (const auto& [index, element] : value) {
      if (element.is(Type::document)) list_foreign(element[name], rest, values);
    }
  } else {
    list_foreign(value.is(Type::document) ? value[name] : Value(), rest, values);
  }
}

void list_any(Value any, const plan::JoinKey& plan, std::vector<Value>& values) {
  const size_t before = values.size();
  switch (plan.any) {
    case Any::value: return values.push_back(any);
    case Any::elements: return list_local(any, "", values);
    case Any::local_field:
      list_local(any, plan.path, values);
      if (values.size() == before) values.push_back(bson::kNull);
      return;
    case Any::foreign_field: return list_foreign(any, plan.path, values);
  }
}

}  // namespace

std::vector<std::string> join_keys(Value operands, const plan::JoinKey& plan,
                                   const bson::Collation& collation) {
  const auto key_of = [&](Value value) {
    if (value.is(Type::undefined)) {
      throw NeedsServerJoins(
          "a joined field holds `undefined`, which each server version matches in its own way");
    }
    return value.present() ? collation.ordered_key(value) : std::string(1, '\0');
  };
  std::string exact;
  for (const auto& [position, value] : operands["exact"]) (exact += position) += key_of(value);

  std::vector<Value> values;
  list_any(operands["any"], plan, values);
  std::vector<std::string> keys;
  keys.reserve(values.size());
  for (const Value value : values) {
    // Short keys stay as they are, so that neighbours are stored together.
    constexpr size_t kLongest = 24;
    const std::string key = exact + key_of(value);
    keys.push_back(key.size() <= kLongest ? static_cast<char>(key.size()) + key
                                          : static_cast<char>(kLongest + 1) + digest(key));
  }
  std::ranges::sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  return keys;
}

void list_key_values(Value operands, const plan::JoinKey& plan, std::vector<Value>& values) {
  values.push_back(operands["exact"]);
  list_any(operands["any"], plan, values);
}

}  // namespace viewtide::dataflow

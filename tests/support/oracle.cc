#include "support/oracle.h"

#include <algorithm>
#include <cmath>

#include "bson/builder.h"
#include "bson/decimal.h"
#include "bson/print.h"

namespace viewtide::test {
namespace {

using bson::Type;
using bson::Value;

bool same_number(Value left, Value right, Numbers numbers) {
  if (numbers == Numbers::same_type && left.type() != right.type()) return false;
  const double first = left.as_double();
  const double second = right.as_double();
  if (std::isnan(first) || std::isnan(second)) return std::isnan(first) && std::isnan(second);
  if (numbers == Numbers::same_type && !left.is(Type::real)) return left == right;
  return first == second || std::abs(first - second) <= 1e-13 * std::min(std::abs(first), std::abs(second));
}

bool same(Value left, Value right, Numbers numbers) {
  if (left == right) return true;
  if (left.is_number() && right.is_number()) return same_number(left, right, numbers);
  if (!left.is_container() || left.type() != right.type() || left.count() != right.count()) return false;
  auto other = right.begin();
  for (const auto& [name, value] : left) {
    if (name != other->name || !same(value, other->value, name == "_id" ? Numbers::by_value : numbers)) {
      return false;
    }
    ++other;
  }
  return true;
}

// The server's optimizer decides where a field that was set again stands, so generated pipelines leave that
// open too.
bson::Owned comparable(Value row, Numbers numbers) {
  std::vector<bson::Field> fields;
  for (const bson::Field& field : row) fields.push_back(field);
  if (numbers == Numbers::by_value) std::ranges::stable_sort(fields, {}, &bson::Field::name);
  bson::DocumentBuilder rest;
  for (const auto& [name, value] : fields) rest.add(name, name == "_id" ? Value() : value);
  return rest.finish();
}

// The server stores _id first, wherever the pipeline put it.
bool same_row(Value expected, Value actual, Numbers numbers) {
  return (!expected["_id"].present() || same(expected["_id"], actual["_id"], Numbers::by_value)) &&
         same(comparable(expected, numbers), comparable(actual, numbers), numbers);
}

}  // namespace

std::string difference(std::vector<bson::Owned> expected, std::vector<bson::Owned> actual, Numbers numbers) {
  // Sorted alike, most rows find their match at once.
  const auto by_bytes = [](const bson::Owned& row) { return row["_id"].bytes(); };
  std::ranges::sort(expected, {}, by_bytes);
  std::ranges::sort(actual, std::greater(), by_bytes);
  std::string report;
  for (const bson::Owned& row : expected) {
    const auto match = std::find_if(actual.rbegin(), actual.rend(),
                                    [&](const bson::Owned& other) { return same_row(row, other, numbers); });
    if (match == actual.rend()) {
      report += "missing " + bson::to_brief_text(row) + "\n";
    } else {
      actual.erase(std::next(match).base());
    }
  }
  for (const bson::Owned& row : actual) report += "extra   " + bson::to_brief_text(row) + "\n";
  return report.substr(0, 5000);
}

}  // namespace viewtide::test

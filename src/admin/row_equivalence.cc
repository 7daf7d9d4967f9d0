#include "admin/row_equivalence.h"

#include <algorithm>
#include <cmath>

#include "base/hash.h"
#include "base/text.h"
#include "bson/builder.h"
#include "bson/decimal.h"
#include "bson/ordered_key.h"

namespace viewtide::admin {
namespace {

using bson::Type;
using bson::Value;

constexpr double kDoubleTolerance = 1e-12;
constexpr double kDeviationTolerance = 1e-8;
constexpr double kDecimalTolerance = 1e-30;

// A sum that cancels to nearly zero keeps the rounding of its members, which is large beside what is left.
constexpr double kCancellationTolerance = 1e-9;

bool close_numbers(Value left, Value right, const plan::Plan& plan) {
  if (left.is(Type::decimal) && right.is(Type::decimal)) {
    const bson::Decimal first(left);
    return std::abs(((first - bson::Decimal(right)) / first).nearest_double()) <= kDecimalTolerance;
  }
  const double first = left.as_double();
  const double second = right.as_double();
  const double allowed = std::max((plan.deviates ? kDeviationTolerance : kDoubleTolerance) * std::abs(first),
                                  plan.sums ? kCancellationTolerance : 0);
  return (left.is(Type::real) || right.is(Type::real)) && std::isfinite(first) &&
         std::abs(first - second) <= allowed;
}

// Everything but the numbers goes to `shape`.
void split_numbers(Value value, std::string& shape, std::string& numbers) {
  if (value.is_number()) {
    shape += '#';
    // Cut short, so that rounding rarely changes the order of two rows.
    bson::append_ordered_key(numbers,
                             value.is(Type::real) && std::trunc(value.as_double()) != value.as_double()
                                 ? bson::Owned(static_cast<double>(static_cast<float>(value.as_double())))
                                 : bson::Owned(value));
  } else if (value.is_container()) {
    shape += static_cast<char>(value.type());
    for (const auto& [name, child] : value) split_numbers(child, (shape += name) += '\0', numbers);
    shape += '\0';
  } else {
    bson::append_ordered_key(shape, value);
  }
}

}  // namespace

bson::Owned normalized(Value row, const plan::Plan& plan) {
  std::vector<bson::Field> fields;
  for (const bson::Field& field : row) fields.push_back(field);
  std::ranges::stable_sort(fields, {}, &bson::Field::name);
  bson::DocumentBuilder document;
  for (const auto& [name, value] : fields) {
    if (value.is(Type::date) && one_of(name, plan.writes.now_fields)) {
      document.add(name, Date());
    } else if (value.is(Type::array) && one_of(name, plan.set_fields)) {
      std::vector<Value> members = bson::elements_of(value);
      std::ranges::sort(members, {}, bson::ordered_key);
      document.add(name, bson::array_of(members));
    } else {
      document.add(name, value);
    }
  }
  return document.finish();
}

bool equivalent(Value left, Value right, const plan::Plan& plan) {
  if (left == right) return true;
  if (!left.is_container() || left.type() != right.type()) {
    return bson::ordered_key(left) == bson::ordered_key(right) ||
           (left.is_number() && right.is_number() && close_numbers(left, right, plan));
  }
  auto other = right.begin();
  for (const auto& [name, value] : left) {
    if (other == Value::end() || other->name != name || !equivalent(value, other->value, plan)) return false;
    ++other;
  }
  return other == Value::end();
}

std::string equivalence_key(Value row) {
  std::string shape;
  std::string numbers;
  split_numbers(row, shape, numbers);
  return digest(shape) + numbers;
}

}  // namespace viewtide::admin

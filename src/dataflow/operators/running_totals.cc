#include "dataflow/operators/running_totals.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <utility>

#include "base/bytes.h"

namespace viewtide::dataflow {
namespace {

using bson::Type;

// A long double holds any integer of 64 bits.
long double widened(bson::Value number) {
  if (number.is(Type::int64)) return static_cast<long double>(number.as_int64());
  return number.is_number() ? number.as_double() : 0;
}

}  // namespace

void RunningTotals::Total::add(bson::Value argument, bson::Value sum) {
  has_long = has_long || argument.is(Type::int64);
  has_double = has_double || argument.is(Type::real);
  if (!sum.is(Type::real) || !std::isfinite(sum.as_double())) {
    rounded_off = 0;
    return;
  }
  // Knuth's two-sum.
  const long double before = widened(value);
  const long double term = widened(argument);
  const long double rounded = before + term;
  const long double taken = rounded - before;
  const long double lost = (before - (rounded - taken)) + (term - taken);
  rounded_off = static_cast<double>((rounded - sum.as_double()) + lost + rounded_off);
}

bson::Owned RunningTotals::advance(bson::Value row, bson::Value arguments) {
  bson::Owned result = row;
  for (size_t i = 0; i < totals_.size(); ++i) {
    Total& total = totals_[i];
    const bson::Value value = row[outputs_[i].field];
    if (outputs_[i].is_sum) total.add(arguments[fmt::format("of{}", i)], value);
    total.value = value;
    // A sum of ints is one again when it fits, though its seed was not.
    if (outputs_[i].is_sum && value.is(Type::int64) && !total.has_long &&
        std::in_range<int32_t>(value.as_int64())) {
      total.value = static_cast<int32_t>(value.as_int64());
      result = bson::with(result, outputs_[i].field, total.value);
    }
  }
  return result;
}

std::array<bson::Owned, 2> RunningTotals::seeds() const {
  bson::DocumentBuilder values;
  bson::DocumentBuilder rounded_off;
  for (size_t i = 0; i < totals_.size(); ++i) {
    values.add(fmt::format("of{}", i), totals_[i].value);
    if (totals_[i].rounded_off != 0) rounded_off.add(fmt::format("of{}", i), totals_[i].rounded_off);
  }
  return {values.finish(), rounded_off.finish()};
}

std::string RunningTotals::save() const {
  std::string saved;
  for (size_t i = 0; i < totals_.size(); ++i) {
    const auto& [value, rounded_off, has_long, has_double] = totals_[i];
    // Longs that have overflowed may fit again, and the server keeps doubles apart from decimals.
    if (outputs_[i].is_sum && (has_double ? value.is(Type::decimal) : value.is(Type::real))) return {};
    append_sized(saved, bson::pack(value));
    append_little_endian(saved, std::bit_cast<uint64_t>(rounded_off));
    (saved += static_cast<char>(has_long)) += static_cast<char>(has_double);
  }
  return saved;
}

void RunningTotals::load(std::string_view saved) {
  ByteReader in(saved);
  for (Total& total : totals_) {
    total = {bson::unpack(in.sized()), std::bit_cast<double>(in.number<uint64_t>()),
             in.number<uint8_t>() != 0, in.number<uint8_t>() != 0};
  }
}

}  // namespace viewtide::dataflow

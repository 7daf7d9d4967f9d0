#include "dataflow/accumulators/exact_sum.h"

#include <cmath>
#include <limits>

#include "bson/builder.h"

namespace viewtide::dataflow {
namespace {

using bson::Decimal;
using bson::Type;
using Integer =
    boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>, boost::multiprecision::et_off>;

constexpr int kDoubleBits = std::numeric_limits<double>::digits;
constexpr int kDecimalDigits = 34;

// Rounds to the nearest whole number, ties to even.
Integer rounded_quotient(const Integer& dividend, const Integer& divisor) {
  Integer quotient;
  Integer remainder;
  divide_qr(abs(dividend), divisor, quotient, remainder);
  const int to_half = (remainder * 2).compare(divisor);
  if (to_half > 0 || (to_half == 0 && bit_test(quotient, 0))) ++quotient;
  return dividend < 0 ? -quotient : quotient;
}

Integer power(unsigned base, int exponent) { return pow(Integer(base), static_cast<unsigned>(exponent)); }

// A sum of doubles has no bit below the least subnormal, so only its length can call for rounding.
double nearest_double(const Integer& mantissa, int exponent) {
  if (mantissa == 0) return 0;
  const int excess = std::max(0, static_cast<int>(msb(abs(mantissa))) + 1 - kDoubleBits);
  const auto rounded = rounded_quotient(mantissa, Integer(1) << excess).convert_to<int64_t>();
  return std::ldexp(static_cast<double>(rounded), exponent + excess);
}

Decimal nearest_decimal(const Integer& coefficient, int exponent) {
  const int excess = std::max(0, static_cast<int>(abs(coefficient).str().size()) - kDecimalDigits);
  return Decimal::rounded(rounded_quotient(coefficient, power(10, excess)).str() + "E" +
                          std::to_string(exponent + excess));
}

void save_integer(std::string& out, const Integer& number) {
  std::vector<unsigned char> bytes{static_cast<unsigned char>(number < 0 ? 1 : 0)};
  export_bits(number, std::back_inserter(bytes), 8);
  append_sized(out, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

Integer load_integer(ByteReader& in) {
  const std::string_view bytes = in.sized();
  const auto* first = reinterpret_cast<const unsigned char*>(bytes.data());
  Integer number;
  import_bits(number, first + 1, first + bytes.size(), 8);
  return bytes[0] == 0 ? number : -number;
}

}  // namespace

void ExactSum::add(bson::Value value, int times) {
  if (value.is(Type::int32) || value.is(Type::int64)) {
    counts_[value.is(Type::int32) ? int32 : int64] += times;
    add_binary(value.as_int64(), 0, times);
  } else if (value.is(Type::real)) {
    counts_[real] += times;
    add_double(value.as_double(), times);
  } else if (value.is(Type::decimal)) {
    counts_[decimal] += times;
    add_decimal(Decimal(value), times);
  }
}

void ExactSum::add_binary(const Integer& mantissa, int exponent, int times) {
  if (mantissa == 0) return;
  if (exponent < exponent_) {
    mantissa_ *= Integer(1) << (exponent_ - exponent);
    exponent_ = exponent;
  }
  const Integer term = abs(mantissa) << (exponent - exponent_);
  if ((mantissa > 0) == (times > 0)) {
    mantissa_ += term;
  } else {
    mantissa_ -= term;
  }
}

void ExactSum::add_double(double number, int times) {
  if (std::isnan(number)) {
    counts_[nan] += times;
  } else if (std::isinf(number)) {
    counts_[number > 0 ? plus_infinity : minus_infinity] += times;
  } else {
    int exponent = 0;
    const double fraction = std::frexp(number, &exponent);
    add_binary(static_cast<int64_t>(fraction * 0x1p53), exponent - kDoubleBits, times);
  }
}

void ExactSum::add_decimal(Decimal number, int times) {
  if (number.is_nan() || number.is_infinite()) return add_double(number.nearest_double(), times);
  Cohort& cohort = cohorts_[number.exponent()];
  const Integer coefficient = (Integer(static_cast<uint64_t>(number.coefficient() >> 64U)) << 64) +
                              static_cast<uint64_t>(number.coefficient());
  cohort.coefficient += coefficient * (number.is_negative() ? -times : times);
  cohort.count += times;
  if (cohort.count == 0) cohorts_.erase(number.exponent());
}

std::optional<double> ExactSum::special() const {
  const bool plus = counts_[plus_infinity] > 0;
  const bool minus = counts_[minus_infinity] > 0;
  if (counts_[nan] > 0 || (plus && minus)) return std::numeric_limits<double>::quiet_NaN();
  if (plus || minus) return (plus ? 1 : -1) * std::numeric_limits<double>::infinity();
  return std::nullopt;
}

double ExactSum::double_total() const { return special().value_or(nearest_double(mantissa_, exponent_)); }

Decimal ExactSum::decimal_total() const {
  if (const auto value = special()) return Decimal::from_double(*value);
  // m / 2^k is m * 5^k / 10^k, so the binary part joins the decimals with nothing lost.
  const int zeros = mantissa_ == 0 ? -exponent_ : std::min(static_cast<int>(lsb(abs(mantissa_))), -exponent_);
  const int places = -exponent_ - zeros;
  const int least = std::min(-places, cohorts_.begin()->first);
  Integer coefficient = mantissa_ / (Integer(1) << zeros) * power(5, places) * power(10, -places - least);
  for (const auto& [exponent, cohort] : cohorts_) {
    coefficient += cohort.coefficient * power(10, exponent - least);
  }
  return nearest_decimal(coefficient, least);
}

bson::Owned ExactSum::total() const {
  if (counts_[decimal] > 0) return decimal_total().to_value();
  if (counts_[real] > 0) return double_total();
  const Integer whole = exponent_ == 0 ? mantissa_ : mantissa_ / (Integer(1) << -exponent_);
  if (whole < std::numeric_limits<int64_t>::min() || whole > std::numeric_limits<int64_t>::max()) {
    return double_total();
  }
  const auto number = whole.convert_to<int64_t>();
  return counts_[int64] > 0 ? bson::Owned(number) : bson::narrowest_integer(number);
}

bson::Owned ExactSum::average() const {
  const int64_t count = counts_[int32] + counts_[int64] + counts_[real] + counts_[decimal];
  if (count == 0) return nullptr;
  if (counts_[decimal] > 0) return (decimal_total() / Decimal::from_int64(count)).to_value();
  return double_total() / static_cast<double>(count);
}

void ExactSum::add_square(double number, int times) {
  if (!std::isfinite(number)) return;
  int exponent = 0;
  const Integer mantissa = static_cast<int64_t>(std::frexp(number, &exponent) * 0x1p53);
  add_binary(mantissa * mantissa, 2 * (exponent - kDoubleBits), times);
}

bson::Owned ExactSum::deviation(const ExactSum& squares, int lost_degrees) const {
  const int64_t count = counts_[real];
  if (count <= lost_degrees) return nullptr;
  if (special()) return std::numeric_limits<double>::quiet_NaN();
  // count * squares - sum^2, with an even exponent so that the root's is whole.
  const int exponent = std::min(squares.exponent_, 2 * exponent_);
  const Integer spread = (squares.mantissa_ * count << (squares.exponent_ - exponent)) -
                         (mantissa_ * mantissa_ << (2 * exponent_ - exponent));
  if (spread == 0) return 0.0;
  const int half_length = static_cast<int>(msb(spread)) / 2;
  const double variance = nearest_double(spread, -2 * half_length) / static_cast<double>(count) /
                          static_cast<double>(count - lost_degrees);
  return std::ldexp(std::sqrt(variance), exponent / 2 + half_length);
}

void ExactSum::save(std::string& out) const {
  // Most sums hold one type, so a mask says which counts follow.
  const size_t mask = out.size();
  out += '\0';
  for (unsigned kind = 0; kind < kinds; ++kind) {
    if (counts_.at(kind) == 0) continue;
    out[mask] = static_cast<char>(static_cast<unsigned>(out[mask]) | (1U << kind));
    append_little_endian(out, counts_.at(kind));
  }
  append_little_endian(out, static_cast<int16_t>(exponent_));
  save_integer(out, mantissa_);
  append_little_endian(out, static_cast<uint16_t>(cohorts_.size()));
  for (const auto& [exponent, cohort] : cohorts_) {
    append_little_endian(out, static_cast<int16_t>(exponent));
    append_little_endian(out, cohort.count);
    save_integer(out, cohort.coefficient);
  }
}

void ExactSum::load(ByteReader& in) {
  const unsigned mask = in.number<uint8_t>();
  for (unsigned kind = 0; kind < kinds; ++kind) {
    counts_.at(kind) = (mask & (1U << kind)) != 0 ? in.number<int64_t>() : 0;
  }
  exponent_ = in.number<int16_t>();
  mantissa_ = load_integer(in);
  for (auto left = in.number<uint16_t>(); left > 0; --left) {
    Cohort& cohort = cohorts_[in.number<int16_t>()];
    cohort.count = in.number<int64_t>();
    cohort.coefficient = load_integer(in);
  }
}

}  // namespace viewtide::dataflow

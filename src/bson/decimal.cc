#include "bson/decimal.h"

#include <bson/bson.h>

#include <array>

#include "base/bytes.h"

// libbidgcc000 takes arguments, rounding mode and status flags as plain parameters.
#define DECIMAL_CALL_BY_REFERENCE 0
#define DECIMAL_GLOBAL_ROUNDING 0
#define DECIMAL_GLOBAL_EXCEPTION_FLAGS 0
#include <bid_conf.h>
#include <bid_functions.h>

namespace viewtide::bson {

struct DecimalBits {
  static BID_UINT128 of(Decimal decimal) { return {{decimal.low_, decimal.high_}}; }
  static Decimal to_decimal(BID_UINT128 bits) { return {bits.w[0], bits.w[1]}; }
};

namespace {

constexpr int kExponentBias = 6176;
constexpr Uint128 kCoefficientLimit = Uint128{100'000'000'000'000'000} * 100'000'000'000'000'000;

// The standard's second layout can only spell coefficients past the limit, which count as zero.
bool has_second_layout(uint64_t high) { return ((high >> 61U) & 3U) == 3U; }

}  // namespace

Decimal::Decimal(Value value)
    : Decimal(load<uint64_t>(value.bytes().data()), load<uint64_t>(value.bytes().data() + 8)) {}

Decimal Decimal::from_int64(int64_t number) { return DecimalBits::to_decimal(bid128_from_int64(number)); }

Decimal Decimal::from_double(double number) {
  _IDEC_flags flags = 0;
  return DecimalBits::to_decimal(binary64_to_bid128(number, BID_ROUNDING_TO_NEAREST, &flags));
}

Decimal Decimal::rounded(std::string text) {
  _IDEC_flags flags = 0;
  return DecimalBits::to_decimal(bid128_from_string(text.data(), BID_ROUNDING_TO_NEAREST, &flags));
}

std::optional<Decimal> Decimal::parse(const std::string& text) {
  bson_decimal128_t bits;
  if (!bson_decimal128_from_string(text.c_str(), &bits)) return std::nullopt;
  return Decimal(bits.low, bits.high);
}

bool Decimal::is_nan() const { return bid128_isNaN(DecimalBits::of(*this)) != 0; }

bool Decimal::is_infinite() const { return bid128_isInf(DecimalBits::of(*this)) != 0; }

Uint128 Decimal::coefficient() const {
  const Uint128 stored = (Uint128{high_ & ((uint64_t{1} << 49U) - 1)} << 64U) | low_;
  return has_second_layout(high_) || stored >= kCoefficientLimit ? 0 : stored;
}

int Decimal::exponent() const {
  return static_cast<int>((high_ >> (has_second_layout(high_) ? 47U : 49U)) & 0x3FFFU) - kExponentBias;
}

double Decimal::nearest_double() const {
  _IDEC_flags flags = 0;
  return bid128_to_binary64(DecimalBits::of(*this), BID_ROUNDING_TO_NEAREST, &flags);
}

Decimal::Floor Decimal::floor_double() const {
  _IDEC_flags flags = 0;
  const double value = bid128_to_binary64(DecimalBits::of(*this), BID_ROUNDING_DOWN, &flags);
  return {.value = value, .exact = (flags & BID_INEXACT_EXCEPTION) == 0};
}

Decimal Decimal::operator+(Decimal other) const {
  _IDEC_flags flags = 0;
  return DecimalBits::to_decimal(
      bid128_add(DecimalBits::of(*this), DecimalBits::of(other), BID_ROUNDING_TO_NEAREST, &flags));
}

Decimal Decimal::operator/(Decimal other) const {
  _IDEC_flags flags = 0;
  return DecimalBits::to_decimal(
      bid128_div(DecimalBits::of(*this), DecimalBits::of(other), BID_ROUNDING_TO_NEAREST, &flags));
}

Owned Decimal::to_value() const {
  std::string bytes;
  append_little_endian(bytes, low_);
  append_little_endian(bytes, high_);
  return {Type::decimal, std::move(bytes)};
}

std::string Decimal::to_string() const {
  const bson_decimal128_t bits{.low = low_, .high = high_};
  std::array<char, BSON_DECIMAL128_STRING> text{};
  bson_decimal128_to_string(&bits, text.data());
  return text.data();
}

}  // namespace viewtide::bson

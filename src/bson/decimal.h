#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "bson/value.h"

namespace viewtide::bson {

__extension__ using Uint128 = unsigned __int128;

// An IEEE 754 decimal128. Arithmetic rounds to 34 digits, ties to even, in the library that the server uses.
class Decimal {
 public:
  // `value` must be a decimal.
  explicit Decimal(Value value);
  static Decimal from_int64(int64_t number);
  static Decimal from_double(double number);
  // Reads any number of digits, and rounds.
  static Decimal rounded(std::string text);
  // Reads a user's text. Nothing if it is not a number, or would have to be rounded.
  static std::optional<Decimal> parse(const std::string& text);

  bool is_nan() const;
  bool is_infinite() const;
  bool is_negative() const { return (high_ >> 63U) != 0; }
  // A finite decimal's magnitude is coefficient * 10^exponent.
  Uint128 coefficient() const;
  int exponent() const;

  double nearest_double() const;
  struct Floor {
    double value;
    bool exact;
  };
  Floor floor_double() const;

  Decimal operator+(Decimal other) const;
  Decimal operator-(Decimal other) const {
    return *this + Decimal(other.low_, other.high_ ^ (uint64_t{1} << 63U));
  }
  Decimal operator/(Decimal other) const;

  Owned to_value() const;
  std::string to_string() const;

 private:
  friend struct DecimalBits;
  Decimal(uint64_t low, uint64_t high) : low_(low), high_(high) {}

  uint64_t low_;
  uint64_t high_;
};

}  // namespace viewtide::bson

#pragma once

#include <boost/multiprecision/cpp_int.hpp>

#include <array>
#include <map>
#include <optional>

#include "base/bytes.h"
#include "bson/decimal.h"
#include "bson/value.h"

namespace viewtide::dataflow {

// A sum of BSON numbers with no rounding in it, so that taking a number out undoes putting it in. It rounds
// once, when asked, to the type that the server's $sum would give the numbers that are in it at that time.
class ExactSum {
 public:
  // `times` is 1 or -1. Values that are not numbers are ignored, as the server ignores them.
  void add(bson::Value value, int times);

  bson::Owned total() const;
  bson::Owned average() const;

  // For a standard deviation: one sum takes doubles, and another their squares.
  void add_square(double number, int times);
  bson::Owned deviation(const ExactSum& squares, int lost_degrees) const;

  void save(std::string& out) const;
  void load(ByteReader& in);

 private:
  using Integer =
      boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>, boost::multiprecision::et_off>;

  // What there is a count of. The last three are also counted under their type.
  enum Kind : uint8_t { int32, int64, real, decimal, nan, plus_infinity, minus_infinity, kinds };

  // The decimals that share an exponent. The least exponent present gives the total its number of places.
  struct Cohort {
    int64_t count = 0;
    Integer coefficient;
  };

  void add_binary(const Integer& mantissa, int exponent, int times);
  void add_double(double number, int times);
  void add_decimal(bson::Decimal number, int times);
  std::optional<double> special() const;
  double double_total() const;
  bson::Decimal decimal_total() const;

  std::array<int64_t, kinds> counts_{};
  // The integers and doubles add up to mantissa_ * 2^exponent_.
  Integer mantissa_;
  int exponent_ = 0;
  std::map<int, Cohort> cohorts_;
};

}  // namespace viewtide::dataflow

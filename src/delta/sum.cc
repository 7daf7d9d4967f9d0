#include "delta/accumulator.h"
#include "delta/exact_sum.h"

namespace viewtide::delta {
namespace {

// $sum, $count and $avg.
// Rule: the sum is exact, so removing a member is adding its negative.
// Cost: constant, and nothing is kept per member.
class Sum final : public Accumulator {
 public:
  explicit Sum(plan::Function function) : function_(function) {}

  void update(Sign sign, const Member& /*member*/, Argument argument, Shelf /*shelf*/) override {
    sum_.add(argument.value, static_cast<int>(sign));
  }

  bson::Owned result(Shelf /*shelf*/) const override {
    return function_ == plan::Function::average ? sum_.average() : sum_.total();
  }

  void save(std::string& out) const override { sum_.save(out); }
  void load(ByteReader& in) override { sum_.load(in); }

 private:
  plan::Function function_;
  ExactSum sum_;
};

// $stdDevPop and $stdDevSamp.
// Rule: the sums of the values and of their squares are exact, so nothing cancels until the one rounding at
// the end. Cost: constant, and nothing is kept per member.
class Deviation final : public Accumulator {
 public:
  explicit Deviation(plan::Function function)
      : lost_degrees_(function == plan::Function::sample_deviation ? 1 : 0) {}

  void update(Sign sign, const Member& /*member*/, Argument argument, Shelf /*shelf*/) override {
    if (!argument.value.is_number()) return;
    const double number = argument.value.as_double();  // as the server takes it, decimals too
    values_.add(bson::Owned(number), static_cast<int>(sign));
    squares_.add_square(number, static_cast<int>(sign));
  }

  bson::Owned result(Shelf /*shelf*/) const override { return values_.deviation(squares_, lost_degrees_); }

  void save(std::string& out) const override {
    values_.save(out);
    squares_.save(out);
  }

  void load(ByteReader& in) override {
    values_.load(in);
    squares_.load(in);
  }

 private:
  int lost_degrees_;
  ExactSum values_;
  ExactSum squares_;
};

}  // namespace

std::unique_ptr<Accumulator> make_sum(plan::Function function) { return std::make_unique<Sum>(function); }

std::unique_ptr<Accumulator> make_deviation(plan::Function function) {
  return std::make_unique<Deviation>(function);
}

}  // namespace viewtide::delta

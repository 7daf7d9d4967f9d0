#include "dataflow/accumulators/accumulator.h"
#include "dataflow/accumulators/exact_sum.h"

namespace viewtide::dataflow {
namespace {

// $stdDevPop and $stdDevSamp.
// Rule: the sums of the values and of their squares are exact, so nothing cancels until the one rounding at
// the end. Cost: constant, and nothing is kept per member.
class Deviation final : public Accumulator {
 public:
  explicit Deviation(int lost_degrees) : lost_degrees_(lost_degrees) {}

  void update(Sign sign, const Member& /*member*/, Argument argument, KeyRange /*range*/) override {
    if (!argument.value.is_number()) return;
    const double number = argument.value.as_double();  // as the server takes it, decimals too
    values_.add(bson::Owned(number), static_cast<int>(sign));
    squares_.add_square(number, static_cast<int>(sign));
  }

  bson::Owned result(KeyRange /*range*/) const override { return values_.deviation(squares_, lost_degrees_); }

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

std::unique_ptr<Accumulator> make_population_deviation(const plan::Accumulator& /*plan*/) {
  return std::make_unique<Deviation>(0);
}

std::unique_ptr<Accumulator> make_sample_deviation(const plan::Accumulator& /*plan*/) {
  return std::make_unique<Deviation>(1);
}

}  // namespace viewtide::dataflow

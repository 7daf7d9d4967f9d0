#include "dataflow/accumulators/accumulator.h"
#include "dataflow/accumulators/exact_sum.h"

namespace viewtide::dataflow {
namespace {

// $sum, $count and $avg.
// Rule: the sum is exact, so removing a member is adding its negative.
// Cost: constant, and nothing is kept per member.
class Sum final : public Accumulator {
 public:
  enum class Result { total, average };

  explicit Sum(Result result) : result_(result) {}

  void update(Sign sign, const Member& /*member*/, Argument argument, KeyRange /*range*/) override {
    sum_.add(argument.value, static_cast<int>(sign));
  }

  bson::Owned result(KeyRange /*range*/) const override {
    return result_ == Result::average ? sum_.average() : sum_.total();
  }

  void save(std::string& out) const override { sum_.save(out); }
  void load(ByteReader& in) override { sum_.load(in); }

 private:
  Result result_;
  ExactSum sum_;
};

}  // namespace

std::unique_ptr<Accumulator> make_sum(const plan::Accumulator& /*plan*/) {
  return std::make_unique<Sum>(Sum::Result::total);
}

std::unique_ptr<Accumulator> make_average(const plan::Accumulator& /*plan*/) {
  return std::make_unique<Sum>(Sum::Result::average);
}

}  // namespace viewtide::dataflow

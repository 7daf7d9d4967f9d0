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

  void update(Sign sign, const Member& /*member*/, bson::Value argument, Shelf /*shelf*/) override {
    sum_.add(argument, static_cast<int>(sign));
  }

  bson::Owned result(Shelf /*shelf*/) override {
    return function_ == plan::Function::average ? sum_.average() : sum_.total();
  }

  void save(std::string& out) const override { sum_.save(out); }
  void load(ByteReader& in) override { sum_.load(in); }

 private:
  plan::Function function_;
  ExactSum sum_;
};

}  // namespace

std::unique_ptr<Accumulator> make_sum(plan::Function function) { return std::make_unique<Sum>(function); }

}  // namespace viewtide::delta

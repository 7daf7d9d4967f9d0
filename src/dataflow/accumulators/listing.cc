#include <algorithm>

#include "bson/builder.h"
#include "dataflow/accumulators/ranking.h"

namespace viewtide::dataflow {
namespace {

// $push, and the forms that give N values.
// Rule: all values are kept in the key range, best first, and the result is the front of it.
// Cost: one write per change, and a read of as many values as the result has.
class Listing final : public Accumulator {
 public:
  Listing(const plan::Accumulator& plan, Best best) : plan_(plan), ranking_(best) {}

  void update(Sign sign, const Member& member, Argument argument, KeyRange range) override {
    // $push leaves a missing value out, and the others take it for null.
    if (!plan_.most && !argument.value.present()) return;
    const auto entry = ranked_entry(plan_, ranking_, member, argument);
    if (!entry) return;
    sign == Sign::added ? range.store.batch().put({range.prefix, entry->place}, entry->packed)
                        : range.store.batch().erase({range.prefix, entry->place});
  }

  bson::Owned result(KeyRange range) const override {
    bson::Owned values = read_range(range, plan_.most.value_or(INT64_MAX), bson::unpack);
    if (ranking_ != Best::last) return values;
    std::vector<bson::Value> forward = bson::elements_of(values);
    std::ranges::reverse(forward);
    return bson::array_of(forward);
  }

  void save(std::string& /*out*/) const override {}
  void load(ByteReader& /*in*/) override {}

 private:
  const plan::Accumulator& plan_;
  Best ranking_;
};

}  // namespace

std::unique_ptr<Accumulator> make_least_n(const plan::Accumulator& plan) {
  return std::make_unique<Listing>(plan, Best::least);
}

std::unique_ptr<Accumulator> make_greatest_n(const plan::Accumulator& plan) {
  return std::make_unique<Listing>(plan, Best::greatest);
}

std::unique_ptr<Accumulator> make_first_n(const plan::Accumulator& plan) {
  return std::make_unique<Listing>(plan, Best::first);
}

std::unique_ptr<Accumulator> make_last_n(const plan::Accumulator& plan) {
  return std::make_unique<Listing>(plan, Best::last);
}

std::unique_ptr<Accumulator> make_push(const plan::Accumulator& plan) {
  return std::make_unique<Listing>(plan, Best::first);
}

}  // namespace viewtide::dataflow

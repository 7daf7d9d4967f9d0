#include <algorithm>

#include "bson/builder.h"
#include "delta/accumulator.h"

namespace viewtide::delta {
namespace {

// $push, and the forms that give N values.
// Rule: all values are kept on the shelf, best first, and the result is the front of it.
// Cost: one write per change, and a read of as many values as the result has.
class Listing final : public Accumulator {
 public:
  explicit Listing(const plan::Accumulator& plan) : plan_(plan) {}

  void update(Sign sign, const Member& member, Argument argument, Shelf shelf) override {
    const auto shelved = shelve(plan_, member, argument);
    if (!shelved) return;
    sign == Sign::added ? shelf.store.batch().put({shelf.prefix, shelved->place}, shelved->packed)
                        : shelf.store.batch().erase({shelf.prefix, shelved->place});
  }

  bson::Owned result(Shelf shelf) const override {
    bson::Owned values = read_shelf(shelf, plan_.most.value_or(0), bson::unpack);
    if (plan_.function != plan::Function::last && plan_.function != plan::Function::bottom) return values;
    std::vector<bson::Value> forward = bson::elements_of(values);
    std::ranges::reverse(forward);
    return bson::array_of(forward);
  }

  void save(std::string& /*out*/) const override {}
  void load(ByteReader& /*in*/) override {}

 private:
  const plan::Accumulator& plan_;
};

}  // namespace

std::unique_ptr<Accumulator> make_listing(const plan::Accumulator& plan) {
  return std::make_unique<Listing>(plan);
}

}  // namespace viewtide::delta

#include "base/memory.h"
#include "delta/accumulator.h"

namespace viewtide::delta {
namespace {

// $min, $max, $first, $last, $top and $bottom. Of equal values, such as 1 and 1.0, the one from the first
// origin is shown. Rule: removing the best value exposes the runner-up, so all values are kept on the shelf,
// best first. Cost: one write per change, and one seek when the best value goes.
class Extremum final : public Accumulator {
 public:
  explicit Extremum(const plan::Accumulator& plan) : plan_(plan) {}

  void update(Sign sign, const Member& member, Argument argument, Shelf shelf) override {
    auto shelved = shelve(plan_, member, argument);
    if (!shelved) return;
    auto& [place, packed] = *shelved;
    if (sign == Sign::removed) {
      shelf.store.batch().erase({shelf.prefix, place});
      if (place == front_) best_.clear();
      return;
    }

    shelf.store.batch().put({shelf.prefix, place}, packed);
    if (front_.empty() || place <= front_) {
      front_ = std::move(place);
      best_ = std::move(packed);
    }
  }

  void prefetch() const override { prefetch_bytes(front_.data(), front_.size()); }

  bool settle(Shelf shelf) override {
    if (!best_.empty() || front_.empty()) return false;
    const state::Scan runner_up = shelf.store.scan({shelf.prefix}, front_);
    front_ = runner_up.valid() ? runner_up.key() : "";
    best_ = runner_up.valid() ? runner_up.value() : "";
    return true;
  }

  bson::Owned result(Shelf /*shelf*/) const override {
    return best_.empty() ? bson::Owned(nullptr) : bson::Owned(bson::unpack(best_));
  }

  void save(std::string& out) const override {
    append_sized(out, front_);
    append_sized(out, best_);
  }

  void load(ByteReader& in) override {
    front_ = in.sized();
    best_ = in.sized();
  }

 private:
  const plan::Accumulator& plan_;
  std::string front_;  // no entry on the shelf comes before this; empty if the shelf is
  std::string best_;   // the value at front_; empty once that entry has been removed
};

}  // namespace

std::unique_ptr<Accumulator> make_extremum(const plan::Accumulator& plan) {
  return std::make_unique<Extremum>(plan);
}

}  // namespace viewtide::delta

#include "base/memory.h"
#include "dataflow/accumulators/ranking.h"

namespace viewtide::dataflow {
namespace {

// $min, $max, $first, $last, $top and $bottom. Of equal values, such as 1 and 1.0, the one from the first
// origin is shown. Rule: removing the best value exposes the runner-up, so all values are kept in the key
// range, best first. Cost: one write per change, and one seek when the best value goes.
class Extremum final : public Accumulator {
 public:
  Extremum(const plan::Accumulator& plan, Best best) : plan_(plan), ranking_(best) {}

  void update(Sign sign, const Member& member, Argument argument, KeyRange range) override {
    auto entry = ranked_entry(plan_, ranking_, member, argument);
    if (!entry) return;
    auto& [place, packed] = *entry;
    if (sign == Sign::removed) {
      range.store.batch().erase({range.prefix, place});
      if (place == front_) best_.clear();
      return;
    }

    range.store.batch().put({range.prefix, place}, packed);
    if (front_.empty() || place <= front_) {
      front_ = place;
      best_ = std::move(packed);
    }
  }

  void prefetch() const override { prefetch_bytes(front_.data(), front_.size()); }

  bool prepare_result(KeyRange range) override {
    if (!best_.empty() || front_.empty()) return false;
    const state::Scan runner_up = range.store.scan({range.prefix}, front_);
    front_ = runner_up.valid() ? runner_up.key() : "";
    best_ = runner_up.valid() ? runner_up.value() : "";
    return true;
  }

  bson::Owned result(KeyRange /*range*/) const override {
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
  Best ranking_;
  std::string front_;  // no entry in the range comes before this; empty if the range is
  std::string best_;   // the value at front_; empty once that entry has been removed
};

}  // namespace

std::unique_ptr<Accumulator> make_least(const plan::Accumulator& plan) {
  return std::make_unique<Extremum>(plan, Best::least);
}

std::unique_ptr<Accumulator> make_greatest(const plan::Accumulator& plan) {
  return std::make_unique<Extremum>(plan, Best::greatest);
}

std::unique_ptr<Accumulator> make_first(const plan::Accumulator& plan) {
  return std::make_unique<Extremum>(plan, Best::first);
}

std::unique_ptr<Accumulator> make_last(const plan::Accumulator& plan) {
  return std::make_unique<Extremum>(plan, Best::last);
}

}  // namespace viewtide::dataflow

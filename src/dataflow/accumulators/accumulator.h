#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/bytes.h"
#include "dataflow/operators/operator.h"
#include "plan/delta/steps.h"
#include "state/store.h"

namespace viewtide::dataflow {

enum class Sign : int8_t { added = 1, removed = -1 };

// A range of the store that belongs to one accumulator of one group, for state that grows with the members.
struct KeyRange {
  state::Store& store;
  std::string_view prefix;
};

// What a member brings to one accumulator.
struct Argument {
  bson::Value value;
  // These compare as the view's collation has it.
  bson::Value comparable;  // the value
  bson::Value sorted_by;   // for $top and $bottom
};

// One accumulator's state in one group. What `save` writes stays small however many members there are.
class Accumulator {
 public:
  virtual ~Accumulator() = default;

  // A removal repeats the member and the argument of an earlier addition.
  virtual void update(Sign sign, const Member& member, Argument argument, KeyRange range) = 0;
  // Asks for the memory outside this object that `update` will read.
  virtual void prefetch() const {}
  // How much memory an update with this argument holds on to until the next flush.
  virtual size_t bytes_held_for(Argument /*argument*/) const { return 0; }

  // Called before `save`, and once per commit.
  virtual void flush(KeyRange /*range*/) {}
  // Called before `result`, with every update committed. Says whether it found out anything worth saving.
  virtual bool prepare_result(KeyRange /*range*/) { return false; }
  virtual bson::Owned result(KeyRange range) const = 0;

  virtual void save(std::string& out) const = 0;
  virtual void load(ByteReader& in) = 0;
};

// The factories. `plan` must outlive the accumulator.
#define ACCUMULATOR(name, factory, argument, n, order, ...) \
  std::unique_ptr<Accumulator> factory(const plan::Accumulator& plan);
#include "plan/accumulators.def"
#undef ACCUMULATOR

// The one for the plan's name.
using AccumulatorFactory = std::unique_ptr<Accumulator> (*)(const plan::Accumulator&);
AccumulatorFactory factory_for(const plan::Accumulator& plan);

// The values of a range's entries as an array: at most `most`, and no more than make it too large for a row.
bson::Owned read_range(KeyRange range, int64_t most,
                       const std::function<bson::Owned(std::string_view)>& decode);

}  // namespace viewtide::dataflow

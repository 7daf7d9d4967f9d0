#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/bytes.h"
#include "delta/operator.h"
#include "plan/plan.h"
#include "state/store.h"

namespace viewtide::delta {

enum class Sign : int8_t { added = 1, removed = -1 };

// A range of the store that belongs to one accumulator of one group, for state that grows with the members.
struct Shelf {
  state::Store& store;
  std::string_view prefix;
};

// What a member brings to one accumulator.
struct Argument {
  bson::Value value;
  bson::Value sorted_by;  // for $top and $bottom
};

// One accumulator's state in one group. What `save` writes stays small however many members there are.
class Accumulator {
 public:
  virtual ~Accumulator() = default;

  // A removal repeats the member and the argument of an earlier addition.
  virtual void update(Sign sign, const Member& member, Argument argument, Shelf shelf) = 0;
  // Asks for the memory outside this object that `update` will read.
  virtual void prefetch() const {}
  // Called before `save`, and once per commit.
  virtual void flush(Shelf /*shelf*/) {}
  // Called before `result`, with every update committed. Says whether it found out anything worth saving.
  virtual bool settle(Shelf /*shelf*/) { return false; }
  virtual bson::Owned result(Shelf shelf) const = 0;

  virtual void save(std::string& out) const = 0;
  virtual void load(ByteReader& in) = 0;
};

// `plan` must outlive the accumulator.
std::unique_ptr<Accumulator> make_accumulator(const plan::Accumulator& plan);

std::unique_ptr<Accumulator> make_sum(plan::Function function);
std::unique_ptr<Accumulator> make_deviation(plan::Function function);
std::unique_ptr<Accumulator> make_extremum(const plan::Accumulator& plan);
std::unique_ptr<Accumulator> make_listing(const plan::Accumulator& plan);
std::unique_ptr<Accumulator> make_set(plan::Function function);

// For the accumulators that keep their members in order: the member's key on the shelf, best first, and its
// value.
struct Shelved {
  std::string place;
  std::string packed;
};
// Nothing if the accumulator passes the member over.
std::optional<Shelved> shelve(const plan::Accumulator& plan, const Member& member, Argument argument);

// The values of a shelf's entries as an array: at most `most`, and no more than make it too large for a row.
bson::Owned read_shelf(Shelf shelf, int64_t most, const std::function<bson::Owned(std::string_view)>& decode);

}  // namespace viewtide::delta

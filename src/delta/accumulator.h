#pragma once

#include <memory>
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

// One accumulator's state in one group. What `save` writes stays small however many members there are.
class Accumulator {
 public:
  virtual ~Accumulator() = default;

  // A removal repeats the member and the argument of an earlier addition.
  virtual void update(Sign sign, const Member& member, bson::Value argument, Shelf shelf) = 0;
  // Every update must have been committed.
  virtual bson::Owned result(Shelf shelf) = 0;

  virtual void save(std::string& out) const = 0;
  virtual void load(ByteReader& in) = 0;
};

std::unique_ptr<Accumulator> make_sum(plan::Function function);
std::unique_ptr<Accumulator> make_extremum(plan::Function function);

}  // namespace viewtide::delta

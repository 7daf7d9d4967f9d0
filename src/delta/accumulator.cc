#include "delta/accumulator.h"

#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "bson/sort_key.h"

namespace viewtide::delta {

using plan::Function;

std::unique_ptr<Accumulator> make_accumulator(const plan::Accumulator& plan) {
  switch (plan.function) {
    case Function::sum:
    case Function::average: return make_sum(plan.function);
    case Function::population_deviation:
    case Function::sample_deviation: return make_deviation(plan.function);
    case Function::set:
    case Function::set_size: return make_set(plan.function);
    default: return plan.most ? make_listing(plan) : make_extremum(plan);
  }
}

std::optional<Shelved> shelve(const plan::Accumulator& plan, const Member& member, Argument argument) {
  const Function function = plan.function;
  const bool by_value = function == Function::least || function == Function::greatest;
  if (by_value ? argument.value.is_nullish() : function == Function::push && !argument.value.present()) {
    return std::nullopt;
  }

  std::string place;
  if (by_value) bson::append_ordered_key(place, argument.value);
  if (function == Function::greatest) invert_from(place, 0);
  if (plan.sort_by.present()) bson::append_sort_key(place, argument.sorted_by, plan.sort_by);
  place += member.place();
  if (function == Function::last || function == Function::bottom) invert_from(place, 0);
  return Shelved{std::move(place), bson::pack(argument.value.present() ? argument.value : bson::kNull)};
}

bson::Owned read_shelf(Shelf shelf, int64_t most,
                       const std::function<bson::Owned(std::string_view)>& decode) {
  bson::ArrayBuilder values;
  for (state::Scan entry = shelf.store.scan({shelf.prefix});
       entry.valid() && static_cast<int64_t>(values.count()) < most && values.bytes() <= kLargestRow;
       entry.next()) {
    values.add(decode(entry.value()));
  }
  return values.finish();
}

}  // namespace viewtide::delta

#include "dataflow/accumulators/ranking.h"

#include "bson/ordered_key.h"
#include "bson/sort_key.h"

namespace viewtide::dataflow {

std::optional<RankedEntry> ranked_entry(const plan::Accumulator& plan, Best best, const Member& member,
                                        Argument argument) {
  const bool by_value = best == Best::least || best == Best::greatest;
  if (by_value && argument.value.is_nullish()) return std::nullopt;
  constexpr size_t kUsualPlace = 56;
  std::string place;
  place.reserve(kUsualPlace);
  if (by_value) bson::append_ordered_key(place, argument.comparable);
  if (best == Best::greatest) invert_from(place, 0);
  if (plan.sort_by.present()) bson::append_sort_key(place, argument.sorted_by, plan.sort_by);
  member.append_place(place);
  if (best == Best::last) invert_from(place, 0);
  return RankedEntry{std::move(place), bson::pack(argument.value.present() ? argument.value : bson::kNull)};
}

}  // namespace viewtide::dataflow

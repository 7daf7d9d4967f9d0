#include "preflight/freezing.h"

#include "bson/builder.h"

namespace viewtide::preflight {

Freezing Freezing::of(const config::View& view, const plan::Plan& plan,
                      const std::optional<control::Record>& record, Date now) {
  const bson::Value before = record && record->contents.target == view.target.collection
                                 ? bson::Value(record->freezing)
                                 : bson::Value();
  if (!view.freeze_after) return {.abandons_history = !before.empty(), .for_record = nullptr};
  const std::string shape = plan.row_period.value().shape();
  const bool same_shape = before["shape"].as_string() == shape;
  const Date cutoff =
      std::max(now - *view.freeze_after, same_shape ? before["cutoff"].as_date() : Date::min());
  return {.cutoff = cutoff,
          .abandons_history = !before.empty() && !same_shape,
          .for_record = bson::doc({{"shape", shape}, {"cutoff", cutoff}})};
}

}  // namespace viewtide::preflight

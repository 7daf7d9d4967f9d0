#include "refresh/idle_view.h"

#include <algorithm>

#include "strategy/delta/clock_reading.h"

namespace viewtide::refresh {

std::optional<IdleView> IdleView::of(const config::View& view, const preflight::Preflight& checked,
                                     const control::Outcome& outcome, control::RecordVersion version) {
  const plan::Plan& plan = checked.source.plan;
  const bool is_all_on_stream =
      plan.detection != plan::Detection::none && !plan.watermarks.empty() &&
      std::ranges::none_of(plan.watermarks, [](const auto& watermark) { return watermark.has_value(); });
  // The target's stream, and the records of upstream views, are looked at only where the inputs' are.
  const bool reads_views = !checked.source.upstream.has_no_upstream_view();
  const bool is_in_one_place = !view.has_own_cluster && view.source.database == view.target.database;
  if (!is_all_on_stream || !view.is_continuous(plan.strategy()) || plan.full() != nullptr ||
      view.freeze_after || ((reads_views || checked.owns.has_fields()) && !is_in_one_place)) {
    return std::nullopt;
  }
  // In a large fleet an advance can be half a minute in coming.
  if (view.max_lag.value_or(Duration::max()) < std::chrono::seconds(45)) return std::nullopt;
  const Date read_at = checked.source.catalog.deployment.now;
  return IdleView{.version = version,
                  .checkpoint = outcome.slice_end["time"].as_timestamp(),
                  .as_of = outcome.as_of,
                  .until = outcome.clock_due ? std::min(read_at, outcome.instant.value_or(read_at)) +
                                                   *outcome.clock_due - strategy::ClockReading::kStep
                                             : Date::max(),
                  .strategy = plan.strategy(),
                  .inputs = checked.source.catalog.inputs,
                  .reader = reads_views ? std::optional(plan.writes.footprint) : std::nullopt};
}

}  // namespace viewtide::refresh

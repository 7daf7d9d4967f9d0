#include "preflight/preflight.h"

#include <fmt/core.h>

#include "base/log.h"
#include "preflight/restores.h"
#include "preflight/rollup_advice.h"
#include "preflight/target_check.h"

namespace viewtide::preflight {
namespace {

void stand_down_if_redefined(const TargetInfo& target_info, const plan::Plan& plan, Date configured_at) {
  const auto& record = target_info.record;
  if (record && record->definition != plan.definition && record->as_written != plan.as_written &&
      record->defined_at > configured_at && record->defined_at <= target_info.deployment.now) {
    throw Redefined(
        "another worker redefined this view after we read the configuration; run again with the current "
        "file");
  }
}

// Whether the view is taking over rows that it did not write.
bool check_adoption(config::Connections& connections, const config::View& view, const SourceInfo& source,
                    const TargetInfo& target_info, const control::Request& request) {
  const auto& record = target_info.record;
  const Occupancy occupancy = check_target(connections.target(), view, source, target_info);
  if (occupancy == Occupancy::vacant) return false;
  if (record && record->adopting && record->target == view.target.collection) return true;
  if (occupancy == Occupancy::ours) return false;
  if (request.adopt || occupancy == Occupancy::unknown) return request.adopt;
  const auto advice = advise_on_rollup(connections, view, source);
  throw Error(
      fmt::format("{0} holds {3} that this view did not write. See what would change with `viewtide verify "
                  "{1}`, and take it over with `viewtide refresh --adopt {1}`{2}",
                  view.target.full_name(), view.name, advice ? ". But " + advice->text : "",
                  describe_claim(source.plan.writes.owns())));
}

}  // namespace

Preflight run_preflight(config::Connections& connections, const config::View& view, TargetInfo target_info,
                        const control::Request& request, Duration configured_for) {
  mongo::Client& reader = connections.source();
  SourceInfo source = inspect_source(reader, view);
  const plan::Plan& plan = source.plan;
  const Date configured_at = target_info.deployment.now - configured_for;
  stand_down_if_redefined(target_info, plan, configured_at);
  const bool is_edited = !target_info.record || target_info.record->definition != plan.definition;
  if (is_edited) validate_pipeline(reader, view, source);
  const bool adopting = check_adoption(connections, view, source, target_info, request);
  if (is_edited) {
    for (const std::string& warning : warnings_about(reader, view, source)) {
      log::warn(fmt::format("{}: {}", view.name, warning));
    }
    // An adoption is refused with the same words.
    if (const auto advice = adopting ? std::nullopt : advise_on_rollup(connections, view, source);
        advice && advice->slides) {
      log::warn(fmt::format("{}: {}", view.name, advice->text));
    }
  }
  check_prerequisite(plan);
  const Freezing freezing = Freezing::of(view, plan, target_info.record, source.catalog.deployment.now);
  if (freezing.abandons_history && target_info.target.exists() && !request.confirmed) {
    throw Blocked(fmt::format(
        "{} has frozen rows, and with `freeze_after` gone or the buckets' key changed they would be rebuilt "
        "from what the source still has. Undo the edit, or copy the rows and run `viewtide rebuild --yes {}`",
        view.target.full_name(), view.name));
  }

  Preflight checked{std::move(target_info), std::move(source), freezing, adopting, configured_at};
  checked.owns = ownership_so_far(connections.target(), checked.source.plan, checked.target_info);
  look_for_restores(connections, view, checked);
  return checked;
}

}  // namespace viewtide::preflight

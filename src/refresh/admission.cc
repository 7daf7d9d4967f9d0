#include "refresh/admission.h"

#include <fmt/core.h>

#include "base/log.h"
#include "publish/indexes.h"
#include "refresh/restores.h"
#include "refresh/rollup_advice.h"

namespace viewtide::refresh {
namespace {

void stand_down_if_redefined(const Destination& destination, const plan::Plan& plan, Date configured_at) {
  const auto& record = destination.record;
  if (record && record->definition != plan.definition && record->as_written != plan.as_written &&
      record->defined_at > configured_at && record->defined_at <= destination.deployment.now) {
    throw Redefined(
        "another worker redefined this view after we read the configuration; run again with the current "
        "file");
  }
}

// Whether the view is taking over rows that it did not write.
bool check_adoption(Connections& connections, const config::View& view, const Source& source,
                    const Destination& destination, const Request& request) {
  const auto& record = destination.record;
  const Ownership ownership = check_target(connections.target(), view, source, destination);
  if (ownership == Ownership::vacant) return false;
  if (record && record->adopting && record->target == view.target.collection) return true;
  if (ownership == Ownership::ours) return false;
  if (request.adopt) return true;
  const auto advice = advise_on_rollup(connections, view, source);
  throw Error(
      fmt::format("{0} holds rows that this view did not write. See what would change with `viewtide verify "
                  "{1}`, and take it over with `viewtide refresh --adopt {1}`{2}",
                  view.target.full_name(), view.name, advice ? ". But " + advice->text : ""));
}

void check_prerequisite(const plan::Plan& plan) {
  if (plan.prerequisite.empty()) return;
  throw Error(
      fmt::format("`bucket` needs pre-images to see which bucket a document has left. Run {}, or follow "
                  "the source by a watermark",
                  plan.prerequisite));
}

}  // namespace

void check_definition(Connections& connections, const config::View& view) {
  const Source source = preview_source(connections.source(), view);
  validate_pipeline(connections.source(), view, source);
  check_prerequisite(source.plan);
  check_target(connections.target(), view, source, inspect_destination(connections.target(), view));
  publish::try_indexes(connections.target(), view);
}

Admission admit(Connections& connections, const config::View& view, Destination destination,
                const Request& request, Duration configured_for) {
  mongo::Client& reader = connections.source();
  Source source = inspect_source(reader, view);
  const plan::Plan& plan = source.plan;
  const Date configured_at = destination.deployment.now - configured_for;
  stand_down_if_redefined(destination, plan, configured_at);
  const bool adopting = check_adoption(connections, view, source, destination, request);
  if (!destination.record || destination.record->definition != plan.definition) {
    validate_pipeline(reader, view, source);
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
  const Freezing freezing = Freezing::of(view, plan, destination.record, source.catalog.deployment.now);
  if (freezing.abandons_history && destination.target.exists() && !request.confirmed) {
    throw Blocked(fmt::format(
        "{} has frozen rows, and with `freeze_after` gone or the buckets' key changed they would be rebuilt "
        "from what the source still has. Undo the edit, or copy the rows and run `viewtide rebuild --yes {}`",
        view.target.full_name(), view.name));
  }

  Admission admission{std::move(destination), std::move(source), freezing, adopting, configured_at};
  look_for_restores(connections, admission);
  return admission;
}

}  // namespace viewtide::refresh

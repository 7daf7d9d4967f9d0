#include "refresh/admission.h"

#include <fmt/core.h>

#include "base/log.h"

namespace viewtide::refresh {
namespace {

void stand_down_if_redefined(const Destination& destination, const plan::Plan& plan,
                             const Stopwatch& since_configured) {
  const auto& record = destination.record;
  if (record && record->definition != plan.definition && record->as_written != plan.as_written &&
      record->defined_at > destination.deployment.now - since_configured.elapsed() &&
      record->defined_at <= destination.deployment.now) {
    throw Redefined(
        "another worker redefined this view after we read the configuration; run again with the current "
        "file");
  }
}

// Whether the view is taking over rows that it did not write.
bool check_adoption(mongo::Client& client, const config::View& view, const Source& source,
                    const Destination& destination, const Request& request) {
  const auto& record = destination.record;
  if (check_target(client, view, source, destination) != Ownership::foreign) return false;
  if (request.adopt || (record && record->adopting && record->target == view.target.collection)) return true;
  throw Error(
      fmt::format("{0} holds rows that this view did not write. See what would change with `viewtide verify "
                  "{1}`, and take it over with `viewtide refresh --adopt {1}`",
                  view.target.full_name(), view.name));
}

}  // namespace

Admission admit(Connections& connections, const config::View& view, Destination destination,
                const Request& request, const Stopwatch& since_configured) {
  mongo::Client& reader = connections.source();
  Source source = inspect_source(reader, view);
  const plan::Plan& plan = source.plan;
  stand_down_if_redefined(destination, plan, since_configured);
  const bool adopting = check_adoption(connections.target(), view, source, destination, request);
  if (!destination.record || destination.record->definition != plan.definition) {
    validate_pipeline(reader, view, source);
    for (const std::string& warning : warnings_about(reader, view, source)) {
      log::warn(fmt::format("{}: {}", view.name, warning));
    }
  }
  if (!plan.prerequisite.empty()) {
    throw Error(
        fmt::format("`bucket` needs pre-images to see which bucket a document has left. Run {}, or follow "
                    "the source by a watermark",
                    plan.prerequisite));
  }

  const Freezing freezing = Freezing::of(view, plan, destination.record, source.catalog.deployment.now);
  if (freezing.abandons_history && destination.target.exists() && !request.confirmed) {
    throw Blocked(fmt::format(
        "{} has frozen rows, and with `freeze_after` gone or the buckets' key changed they would be rebuilt "
        "from what the source still has. Undo the edit, or copy the rows and run `viewtide rebuild --yes {}`",
        view.target.full_name(), view.name));
  }

  return {std::move(destination), std::move(source), freezing, adopting};
}

}  // namespace viewtide::refresh

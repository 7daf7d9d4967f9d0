#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands.h"

namespace viewtide::cli {
namespace {

using refresh::Mode;

std::string describe(const refresh::Outcome& outcome) {
  if (outcome.mode == Mode::idle) return "up to date";
  std::string text(name_of(outcome.mode));
  if (outcome.mode == Mode::incremental) text += ", " + counted(outcome.changes, "change");
  if (outcome.strategy == config::Strategy::bucket) {
    return fmt::format("{}, {} merged, {} deleted", text, counted(outcome.rows.written, "row"),
                       outcome.rows.deleted);
  }
  return fmt::format("{}, {} {}, {} written, {} deleted", text,
                     counted(outcome.documents_read, outcome.mode == Mode::full ? "row" : "document"),
                     outcome.mode == Mode::full ? "computed" : "read", counted(outcome.rows.written, "row"),
                     outcome.rows.deleted);
}

}  // namespace

Exit report_outcome(const Invocation& invocation, const config::View& view, const refresh::Outcome& outcome) {
  std::string text = describe(outcome);
  if (outcome.late_changes > 0) {
    text += fmt::format(", {} left as frozen", counted(outcome.late_changes, "bucket"));
  }
  if (outcome.quarantined > 0) {
    text += fmt::format(", {} in quarantine (see `viewtide status`)", outcome.quarantined);
  }
  invocation.report(view.name, outcome.to_bson(),
                    fmt::format("{}: {} ({:.2f} s)", view.name, text, outcome.seconds));
  return outcome.quarantined > 0 ? Exit::quarantined : Exit::done;
}

Exit refresh_and_report(Invocation& invocation, const config::View& view, const refresh::Request& request) {
  return report_outcome(invocation, view,
                        refresh::refresh_view(invocation.connections(), invocation.config(), view, request));
}

Exit run_refresh(Invocation& invocation) {
  if (invocation.arguments().adopt) invocation.require_names("--adopt");
  const refresh::Request request{.adopt = invocation.arguments().adopt,
                                 .since_start = invocation.since_start()};
  return invocation.for_each_view(
      [&](const config::View& view) { return refresh_and_report(invocation, view, request); });
}

}  // namespace viewtide::cli

#include <fmt/core.h>

#include <cmath>

#include "base/text.h"
#include "bson/builder.h"
#include "cli/commands.h"

namespace viewtide::cli {
namespace {

using refresh::Mode;

std::string describe(const refresh::Outcome& outcome) {
  if (outcome.mode == Mode::idle) return "up to date";
  std::string text(name_of(outcome.mode));
  if (outcome.mode == Mode::incremental) text += ", " + counted(outcome.changes, "change");
  return fmt::format("{}, {} {}, {} written, {} deleted", text,
                     counted(outcome.documents_read, outcome.mode == Mode::full ? "row" : "document"),
                     outcome.mode == Mode::full ? "computed" : "read", counted(outcome.rows.written, "row"),
                     outcome.rows.deleted);
}

}  // namespace

Exit refresh_and_report(Invocation& invocation, const config::View& view, const refresh::Request& request) {
  const refresh::Outcome outcome =
      refresh::refresh_view(invocation.connections(), invocation.config(), view, request);
  invocation.report(view.name,
                    bson::doc({{"strategy", name_of(outcome.strategy)},
                               {"mode", name_of(outcome.mode)},
                               {"reason", text_or_null(outcome.reason)},
                               {"changes", outcome.changes},
                               {"documents_read", outcome.documents_read},
                               {"rows_written", outcome.rows.written},
                               {"rows_deleted", outcome.rows.deleted},
                               {"quarantined", 0},
                               {"as_of", format_date(outcome.as_of)},
                               {"seconds", std::round(outcome.seconds * 1000) / 1000}}),
                    fmt::format("{}: {} ({:.2f} s)", view.name, describe(outcome), outcome.seconds));
  return Exit::done;
}

Exit run_refresh(Invocation& invocation) {
  if (invocation.arguments().adopt) invocation.require_names("--adopt");
  const refresh::Request request{.adopt = invocation.arguments().adopt,
                                 .since_start = invocation.since_start()};
  return invocation.for_each_view(
      [&](const config::View& view) { return refresh_and_report(invocation, view, request); });
}

}  // namespace viewtide::cli

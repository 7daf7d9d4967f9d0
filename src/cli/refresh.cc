#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands.h"

namespace viewtide::cli {

Exit report_outcome(const Invocation& invocation, const config::View& view, const refresh::Outcome& outcome) {
  invocation.report(view.name, outcome.to_bson(), fmt::format("{}: {}", view.name, outcome.describe()));
  return outcome.quarantined > 0 ? Exit::quarantined : Exit::done;
}

Exit run_task(Invocation& invocation, const refresh::Task& task) {
  return invocation.for_each_view([&](const config::View& view) {
    return report_outcome(
        invocation, view,
        refresh::run_or_hand_over(invocation.connections(), invocation.config(), view, task));
  });
}

Exit run_refresh(Invocation& invocation) {
  if (invocation.arguments().adopt) invocation.require_names("--adopt");
  return invocation.for_each_view([&](const config::View& view) {
    refresh::Keeper keeper(invocation.connections(), invocation.config(), view);
    return report_outcome(invocation, view, keeper.refresh({.adopt = invocation.arguments().adopt}));
  });
}

}  // namespace viewtide::cli

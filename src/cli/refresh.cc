#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands.h"

namespace viewtide::cli {

Exit report_outcome(const Invocation& invocation, const config::View& view, const control::Outcome& outcome) {
  invocation.report(view.name, outcome.to_bson(), fmt::format("{}: {}", view.name, outcome.describe()));
  return outcome.quarantined > 0 ? Exit::quarantined : Exit::done;
}

Exit run_task(Invocation& invocation, const admin::Task& task) {
  return invocation.for_each_view([&](const config::View& view) {
    return report_outcome(invocation, view,
                          admin::run_or_hand_over(invocation.connections(), invocation.config(), view, task));
  });
}

Exit run_refresh(Invocation& invocation) {
  if (invocation.arguments().adopt) invocation.require_names("--adopt");
  // Unlike a plain refresh, this is not something that a running service would do by itself.
  if (invocation.arguments().retry) {
    return run_task(invocation,
                    {.request = {.adopt = invocation.arguments().adopt, .retries_quarantine = true}});
  }
  return invocation.for_each_view([&](const config::View& view) {
    refresh::Refresher refresher(invocation.connections(), invocation.config(), view);
    return report_outcome(invocation, view, refresher.refresh({.adopt = invocation.arguments().adopt}));
  });
}

}  // namespace viewtide::cli

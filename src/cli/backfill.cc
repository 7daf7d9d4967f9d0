#include "refresh/backfill.h"

#include "cli/commands.h"

namespace viewtide::cli {

Exit run_backfill(Invocation& invocation) {
  invocation.require_names("backfill");
  const Arguments& arguments = invocation.arguments();
  return invocation.for_each_view([&](const config::View& view) {
    return report_outcome(invocation, view,
                          refresh::backfill_view(invocation.connections(), invocation.config(), view,
                                                 {arguments.from, arguments.to, arguments.thaw},
                                                 {.since_start = invocation.since_start()}));
  });
}

}  // namespace viewtide::cli

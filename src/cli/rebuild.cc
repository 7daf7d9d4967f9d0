#include "cli/commands.h"

namespace viewtide::cli {

Exit run_rebuild(Invocation& invocation) {
  invocation.require_names("rebuild");
  const refresh::Request request{.rescan_reason = "a rebuild was asked for",
                                 .adopt = invocation.arguments().adopt,
                                 .confirmed = invocation.arguments().yes,
                                 .since_start = invocation.since_start()};
  return invocation.for_each_view(
      [&](const config::View& view) { return refresh_and_report(invocation, view, request); });
}

}  // namespace viewtide::cli

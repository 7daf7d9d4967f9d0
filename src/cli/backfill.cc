#include "cli/commands.h"

namespace viewtide::cli {

Exit run_backfill(Invocation& invocation) {
  invocation.require_names("backfill");
  const Arguments& arguments = invocation.arguments();
  return run_task(invocation, {.backfill = admin::Backfill{arguments.from, arguments.to, arguments.thaw}});
}

}  // namespace viewtide::cli

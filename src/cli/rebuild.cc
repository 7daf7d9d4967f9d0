#include "cli/commands.h"

namespace viewtide::cli {

Exit run_rebuild(Invocation& invocation) {
  invocation.require_names("rebuild");
  const Arguments& arguments = invocation.arguments();
  return run_task(invocation, {.request = {.rescan = control::RescanReason{control::RescanCause::requested,
                                                                           "a rebuild was asked for"},
                                           .adopt = arguments.adopt,
                                           .confirmed = arguments.yes}});
}

}  // namespace viewtide::cli

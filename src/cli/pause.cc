#include <fmt/core.h>

#include "cli/commands.h"

namespace viewtide::cli {
namespace {

Exit set_paused(Invocation& invocation, bool paused) {
  return invocation.for_each_view([&](const config::View& view) {
    control::set_paused(invocation.connections().target(), control::RecordId::of(view), paused);
    invocation.report(view.name, bson::doc("paused", paused),
                      fmt::format("{}: {}", view.name, paused ? "paused" : "resumed"));
    return Exit::done;
  });
}

}  // namespace

Exit run_pause(Invocation& invocation) { return set_paused(invocation, true); }

Exit run_resume(Invocation& invocation) { return set_paused(invocation, false); }

}  // namespace viewtide::cli

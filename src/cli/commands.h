#pragma once

#include "cli/invocation.h"
#include "refresh/refresh.h"

// One function, and one file, per command.
namespace viewtide::cli {

Exit run_init(const Arguments& arguments);
Exit run_explain(Invocation& invocation);
Exit run_refresh(Invocation& invocation);
Exit run_rebuild(Invocation& invocation);
Exit run_verify(Invocation& invocation);
Exit run_status(Invocation& invocation);
Exit run_history(Invocation& invocation);
Exit run_backfill(Invocation& invocation);
Exit run_drop(Invocation& invocation);

Exit report_outcome(const Invocation& invocation, const config::View& view, const refresh::Outcome& outcome);
Exit refresh_and_report(Invocation& invocation, const config::View& view, const refresh::Request& request);

}  // namespace viewtide::cli

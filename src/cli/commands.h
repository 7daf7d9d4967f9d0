#pragma once

#include "admin/task.h"
#include "cli/invocation.h"

// One function, and one file, per command.
namespace viewtide::cli {

Exit run_init(const Arguments& arguments);
Exit run_check(Invocation& invocation);
Exit run_explain(Invocation& invocation);
Exit run_refresh(Invocation& invocation);
Exit run_rebuild(Invocation& invocation);
Exit run_verify(Invocation& invocation);
Exit run_status(Invocation& invocation);
Exit run_history(Invocation& invocation);
Exit run_tail(Invocation& invocation);
Exit run_backfill(Invocation& invocation);
Exit run_drop(Invocation& invocation);
Exit run_wait(Invocation& invocation);
Exit run_pause(Invocation& invocation);
Exit run_resume(Invocation& invocation);
Exit run_service(Invocation& invocation);

Exit report_outcome(const Invocation& invocation, const config::View& view, const control::Outcome& outcome);
// On each view, here or in the service that holds it.
Exit run_task(Invocation& invocation, const admin::Task& task);

}  // namespace viewtide::cli

#pragma once

#include <optional>

#include "admin/backfill.h"
#include "control/service_requests.h"

namespace viewtide::admin {

// Work that a command does itself, or hands to the service that holds the view.
struct Task {
  control::Request request;
  std::optional<Backfill> backfill;

  control::Outcome run(refresh::Refresher& refresher) const {
    return backfill ? backfill_view(refresher, *backfill, request) : refresher.refresh(request);
  }
};

// Waits for the outcome either way, and throws what the task threw.
control::Outcome run_or_hand_over(config::Connections& connections, const config::Config& config,
                                  const config::View& view, const Task& task);

// The service's side: runs a job and writes its answer. Throws only what leaves the job to another worker.
std::optional<control::Outcome> run_job(refresh::Refresher& refresher, const control::Job& job);

}  // namespace viewtide::admin

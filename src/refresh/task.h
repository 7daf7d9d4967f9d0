#pragma once

#include <optional>

#include "publish/orders.h"
#include "refresh/backfill.h"

namespace viewtide::refresh {

// Work that a command does itself, or hands to the service that holds the view.
struct Task {
  Request request;
  std::optional<Backfill> backfill;

  Outcome run(Keeper& keeper) const {
    return backfill ? backfill_view(keeper, *backfill, request) : keeper.refresh(request);
  }
};

// Waits for the outcome either way, and throws what the task threw.
Outcome run_or_hand_over(Connections& connections, const config::Config& config, const config::View& view,
                         const Task& task);

// The service's side: runs a job and writes its answer. Throws only what leaves the job to another worker.
std::optional<Outcome> run_job(Keeper& keeper, const publish::Job& job);

}  // namespace viewtide::refresh

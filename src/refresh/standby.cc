#include "refresh/standby.h"

#include "base/pause_point.h"
#include "detect/change_stream.h"
#include "detect/trackers.h"
#include "evaluate/server_evaluator.h"
#include "publish/collection_target.h"
#include "refresh/retry.h"
#include "strategy/delta/delta_strategy.h"

namespace viewtide::refresh {
namespace {

// The steps of a refresh, without the lease and without publishing.
bool catch_up_once(config::Connections& connections, const config::Config& config, const config::View& view,
                   const SpareState& spare) {
  strategy::Workspace workspace(spare.state_dir, control::RecordId::of(view),
                                strategy::Workspace::Use::many_refreshes);
  const control::Request request{.has_spare_state = spare.is_for_reconciliation};
  const Duration configured_for = config.since_loaded.elapsed();
  const preflight::Preflight checked = preflight::run_preflight(
      connections, view, preflight::inspect_target(connections.target(), view), request, configured_for);
  const preflight::SourceInfo& source = checked.source;
  if (source.plan.delta() == nullptr) return true;

  detect::ReadPoint point(connections.source(), source.catalog, source.plan);
  control::Outcome outcome;
  control::Quarantine quarantine(view.on_error);
  const auto check = [&] {
    if (spare.stop.stop_requested()) throw Stopped();
    if (spare.between_steps) spare.between_steps(outcome.mode);
  };
  publish::Checkpointer checkpointer(connections, view, checked, request, point,
                                     {.check = check, .takes_over_warm = true}, quarantine);
  if (checkpointer.reason_to_rescan()) return false;
  const auto evaluator = evaluate::make_server_evaluator(connections, point, source.catalog, source.plan);
  publish::CollectionTarget target(connections, view, checked, request, *evaluator, checkpointer, nullptr,
                                   quarantine, outcome.rows);
  const auto push = [&](const detect::StreamFilter& filter) {
    detect::push_oplog(connections.source(), source.catalog.deployment.topology, filter);
  };
  detect::Trackers trackers(
      point, source.catalog, source.plan, view.batch_size,
      follow_input_stream(connections.source(), view, source, point, {spare.share, push, spare.stop}),
      checkpointer.record().checkpoint);
  try {
    with_rescan_fallback(
        std::nullopt, point, checkpointer, [&](std::optional<control::RescanReason>& reason) {
          strategy::DeltaStrategy delta(view, source, request, workspace, trackers, *evaluator, checkpointer,
                                        target, quarantine, outcome);
          strategy::catch_up(delta, reason);
          // A snapshot of a collection that has been replaced can come back empty.
          checkpointer.check_inputs();
          delta.keep_unpublished();
        });
  } catch (const publish::NeedsLease&) {  // what is still dirty waits for the takeover
  }
  pause_point("standby_caught_up");
  workspace.put_away();
  return true;
}

}  // namespace

bool catch_up(config::Connections& connections, const config::Config& config, const config::View& view,
              const SpareState& spare) {
  bool is_caught_up = false;
  with_retries(connections, view.name,
               [&] { is_caught_up = catch_up_once(connections, config, view, spare); });
  return is_caught_up;
}

}  // namespace viewtide::refresh

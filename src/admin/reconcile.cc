#include "admin/reconcile.h"

#include "base/hash.h"

namespace viewtide::admin {
namespace {

bool has_local_state(const refresh::Refresher& refresher) {
  return refresher.checked().value().source.plan.delta() != nullptr;
}

}  // namespace

bool Reconciliation::is_looking() const {
  return found_.valid() && found_.wait_for(Duration::zero()) != std::future_status::ready;
}

Reconciliation::Look Reconciliation::take_step(refresh::Refresher& refresher, const Report& report) {
  if (!found_.valid()) {
    return view_.max_documents_per_second && has_local_state(refresher)
               ? look_by_spare_state(refresher)
               : look_by_query(refresher, report, {});
  }
  const Verification verification = found_.get();
  if (spare_) {
    compare_with_spare_state(refresher, report);
    return nullptr;
  }
  // With no snapshot that both sides share, a row may differ only because it is about to be written. One that
  // has drifted stays as it is through more refreshes.
  constexpr int kMostLooks = 3;
  if (looks_ == 1) is_inconclusive_ = !verification.exact() && !verification.at_given_time;
  if (is_inconclusive_ && looks_ < kMostLooks && !verification.exact()) {
    return look_by_query(refresher, report, {.suspects = verification.suspects});
  }

  // Local state that has drifted makes a busy row wrong in a new way each time, so a suspicion is enough to
  // rebuild it.
  control::Request request{
      .drift = control::Drift{verification.missing, verification.extra, verification.different}};
  if (is_inconclusive_ && has_local_state(refresher)) {
    request.rescan = {control::RescanCause::drift, "a reconciliation could not rule out drift"};
  }
  if (!verification.exact()) request.rescan = {control::RescanCause::drift, "a reconciliation found drift"};
  report(refresher.refresh(request));
  return nullptr;
}

// Under `delta` a sweep finds only hard deletes, which are no drift. Under `bucket` it mends everything, and
// would leave nothing to count.
control::Outcome Reconciliation::refresh_for_look(refresh::Refresher& refresher, const Report& report) const {
  using Sweep = control::Request::Sweep;
  control::Outcome outcome =
      refresher.refresh({.sweep = view_.strategy == plan::Strategy::bucket ? Sweep::not_now : Sweep::now});
  report(outcome);
  return outcome;
}

// Later refreshes move the target and the record on, so the look gets both as they are now.
Reconciliation::Look Reconciliation::look_by_query(refresh::Refresher& refresher, const Report& report,
                                                   Scope scope) {
  mongo::Client& client = refresher.connections().target();
  scope.time = refresh_for_look(refresher, report).read_at;
  scope.record = control::read_record(client, control::RecordId::of(view_));
  if (refresher.checked().value().target_info.deployment.has_oplog()) {
    scope.target_time = detect::time_of_latest_write(client, view_.target);
  }
  scope.stop = stop_.get_token();
  return start_look([view = view_, scope](config::Connections& connections) {
    return verify_view(connections, view, scope);
  });
}

Reconciliation::Look Reconciliation::look_by_spare_state(const refresh::Refresher& refresher) {
  // A look that was abandoned may still have its own.
  spare_ = std::make_shared<state::ScratchDirectory>(refresher.spare_path() + "/" + random_token());
  return start_look([settings = settings_, view = view_, spare = spare_,
                     stop = stop_.get_token()](config::Connections& connections) {
    // The second time is for the changes that came during the scan.
    for (int times = 0; times < 2; ++times) {
      if (!refresh::catch_up(connections, *settings, view,
                             {.state_dir = spare->path(), .stop = stop, .is_for_reconciliation = true})) {
        throw Error(
            "the source or the target was replaced during a reconciliation, which is tried again later");
      }
    }
    return Verification();
  });
}

Reconciliation::Look Reconciliation::start_look(std::function<Verification(config::Connections&)> look) {
  const auto task =
      std::make_shared<std::packaged_task<Verification()>>([settings = settings_, look = std::move(look)] {
        config::Connections connections(*settings);
        return look(connections);
      });
  ++looks_;
  found_ = task->get_future();
  return [task] { (*task)(); };
}

// Both states are brought to one snapshot, so whatever the second then writes is drift.
void Reconciliation::compare_with_spare_state(refresh::Refresher& refresher, const Report& report) {
  const auto read_at = refresh_for_look(refresher, report).read_at;
  refresher.replace_state(spare_->path());
  report(refresher.refresh({.drift = control::Drift(), .has_spare_state = true, .read_at = read_at}));
}

}  // namespace viewtide::admin

#include "admin/reconcile.h"

#include "admin/verify.h"

namespace viewtide::admin {

std::vector<control::Outcome> reconcile(refresh::Refresher& refresher) {
  std::vector<control::Outcome> outcomes;
  // Under `delta` a sweep finds only hard deletes, which are no drift. Under `bucket` it mends everything,
  // and would leave nothing to count.
  const auto sweep = refresher.view().strategy == plan::Strategy::bucket ? control::Request::Sweep::not_now
                                                                         : control::Request::Sweep::now;
  const auto verify = [&](Scope scope) {
    scope.time = outcomes.emplace_back(refresher.refresh({.sweep = sweep})).read_at;
    return verify_view(refresher.connections(), refresher.view(), scope);
  };
  Verification verification = verify({});
  // With no snapshot that both sides share, a row may differ only because it is about to be written. One that
  // has drifted stays as it is through more refreshes.
  constexpr int kSecondLooks = 2;
  const bool inconclusive = !verification.exact() && !verification.at_given_time;
  for (int looks = 0; inconclusive && looks < kSecondLooks && !verification.exact(); ++looks) {
    verification = verify({.suspects = verification.suspects});
  }
  // Local state that has drifted makes a busy row wrong in a new way each time, so a suspicion is enough to
  // rebuild it.
  const bool has_state = refresher.checked().value().source.plan.strategy() == plan::Strategy::delta;
  control::Request request{
      .drift = control::Drift{verification.missing, verification.extra, verification.different}};
  if (inconclusive && has_state) {
    request.rescan = {control::RescanCause::drift, "a reconciliation could not rule out drift"};
  }
  if (!verification.exact()) request.rescan = {control::RescanCause::drift, "a reconciliation found drift"};
  outcomes.push_back(refresher.refresh(request));
  return outcomes;
}

}  // namespace viewtide::admin

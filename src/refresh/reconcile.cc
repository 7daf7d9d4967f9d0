#include "refresh/reconcile.h"

#include "refresh/verify.h"

namespace viewtide::refresh {

std::vector<Outcome> reconcile(Keeper& keeper) {
  std::vector<Outcome> outcomes;
  // Under `delta` a sweep finds only hard deletes, which are no drift. Under `bucket` it mends everything,
  // and would leave nothing to count.
  const auto sweep =
      keeper.view().strategy == plan::Strategy::bucket ? Request::Sweep::not_now : Request::Sweep::now;
  const auto verify = [&](Scope scope) {
    scope.time = outcomes.emplace_back(keeper.refresh({.sweep = sweep})).read_at;
    return verify_view(keeper.connections(), keeper.view(), scope);
  };
  Verdict verdict = verify({});
  // With no snapshot that both sides share, a row may differ only because it is about to be written. One that
  // has drifted stays as it is through more refreshes.
  constexpr int kSecondLooks = 2;
  const bool doubtful = !verdict.exact() && !verdict.at_given_time;
  for (int looks = 0; doubtful && looks < kSecondLooks && !verdict.exact(); ++looks) {
    verdict = verify({.suspects = verdict.suspects});
  }
  // Local state that has drifted makes a busy row wrong in a new way each time, so a doubt is enough to
  // rebuild it.
  const bool has_state = keeper.admission().value().source.plan.strategy == plan::Strategy::delta;
  Request request{.drift = Drift{verdict.missing, verdict.extra, verdict.different}};
  if (doubtful && has_state) request.rescan = {Cause::drift, "a reconciliation could not rule out drift"};
  if (!verdict.exact()) request.rescan = {Cause::drift, "a reconciliation found drift"};
  outcomes.push_back(keeper.refresh(request));
  return outcomes;
}

}  // namespace viewtide::refresh

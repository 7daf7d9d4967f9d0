#pragma once

#include <memory>
#include <optional>

#include "admin/reconcile.h"

namespace viewtide::service {

// When one view is reconciled, and the reconciliation that is under way. Times are as in Schedule.
class Reconciler {
 public:
  // `view` must outlive this object. `fleet` is how many views the service has.
  Reconciler(std::shared_ptr<const config::Config> settings, const config::View& view,
             const preflight::Preflight& checked, size_t fleet, Duration now);

  // Until its next step.
  Duration time_left(Duration now) const;
  // Of a refresh that the view's own schedule has brought.
  void note_refresh(const control::Outcome& outcome, const plan::Plan& plan, Duration now);
  admin::Reconciliation::Look take_step(refresh::Refresher& refresher,
                                        const admin::Reconciliation::Report& report, const Stopwatch& clock);
  // For when the target is rewritten under a look. It stays due.
  void abandon() { under_way_.reset(); }

 private:
  Duration time_after(Date last) const;

  std::shared_ptr<const config::Config> settings_;
  const config::View& view_;
  std::optional<Duration> due_;
  // A reconciliation refreshes, so at an interval it waits for one of the view's own times.
  bool waits_for_refresh_;
  bool has_refreshed_ = false;
  bool may_be_filling_ = false;  // a restored collection, until a reconciliation finds no drift
  std::unique_ptr<admin::Reconciliation> under_way_;
};

}  // namespace viewtide::service

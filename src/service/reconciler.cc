#include "service/reconciler.h"

#include <algorithm>

#include "service/schedule.h"

namespace viewtide::service {
namespace {

using namespace std::chrono_literals;

constexpr Duration kAfterFailure = 10min;
// A collection that has just been replaced may still be filling, with documents that no refresh would see.
constexpr Duration kSecondLook = 10s;
// Views that were built together would otherwise fall due together for good.
constexpr Duration kSpreadPerView = 1min;
constexpr Duration kSpreadWhenOverdue = 10min;

}  // namespace

Reconciler::Reconciler(std::shared_ptr<const config::Config> settings, const config::View& view,
                       const preflight::Preflight& checked, size_t fleet, Duration now)
    : settings_(std::move(settings)),
      view_(view),
      waits_for_refresh_(std::holds_alternative<Cron>(view.timetable(checked.source.plan.strategy())) &&
                         std::holds_alternative<Duration>(view.reconcile)) {
  // A view that follows no changes compares everything at each refresh.
  if (std::holds_alternative<config::Never>(view.reconcile) ||
      checked.source.plan.detection == plan::Detection::none) {
    return;
  }
  const auto& [deployment, record, target] = checked.target_info;
  const Date last = record ? record->reconciled_at.value_or(record->defined_at) : deployment.now;
  const Duration left = time_after(last) - (deployment.now - last);
  const auto* interval = std::get_if<Duration>(&view.reconcile);
  const Duration spread = interval != nullptr && !waits_for_refresh_
                              ? std::min(*interval, kSpreadPerView * (static_cast<int64_t>(fleet) - 1))
                              : Duration::zero();
  due_ = now + std::max(left + share_of(spread, view.name),
                        share_of(std::min(spread, kSpreadWhenOverdue), view.name));
}

Duration Reconciler::time_after(Date last) const {
  const auto* cron = std::get_if<Cron>(&view_.reconcile);
  return cron != nullptr ? cron->next_after(last) - last : std::get<Duration>(view_.reconcile);
}

Duration Reconciler::time_left(Duration now) const {
  if (under_way_) return under_way_->is_looking() ? kNever : Duration::zero();
  return due_ && (!waits_for_refresh_ || has_refreshed_) ? *due_ - now : kNever;
}

void Reconciler::note_refresh(const control::Outcome& outcome, const plan::Plan& plan, Duration now) {
  if (!due_) return;
  // With no slack, a daily reconciliation of a daily view would be due a moment after the refresh.
  if (waits_for_refresh_ && *due_ - now < time_after(Date()) / 10) {
    due_ = now;
    has_refreshed_ = true;
  }
  const bool unseen_writes =
      outcome.cause == control::RescanCause::target ||
      (outcome.cause == control::RescanCause::source &&
       std::ranges::any_of(plan.watermarks, [](const auto& mark) { return mark.has_value(); }));
  if (outcome.mode == control::Mode::build || outcome.mode == control::Mode::rescan) {
    abandon();
  }
  if (outcome.mode == control::Mode::rescan && unseen_writes) {
    due_ = std::min(*due_, now + kSecondLook);
    may_be_filling_ = has_refreshed_ = true;
  }
}

admin::Reconciliation::Look Reconciler::take_step(refresh::Refresher& refresher,
                                                  const admin::Reconciliation::Report& report,
                                                  const Stopwatch& clock) {
  const auto next_time = [&] { return time_after(refresher.checked().value().target_info.deployment.now); };
  // A failure ends it.
  auto reconciliation = std::move(under_way_);
  if (!reconciliation) reconciliation = std::make_unique<admin::Reconciliation>(settings_, view_);
  due_ = clock.elapsed() + std::min(next_time(), kAfterFailure);
  auto look = reconciliation->take_step(refresher, [&](const control::Outcome& outcome) {
    if (outcome.drift && outcome.drift->total() == 0) may_be_filling_ = false;
    report(outcome);
  });
  if (look) {
    under_way_ = std::move(reconciliation);
    due_ = clock.elapsed();
    return look;
  }
  due_ = clock.elapsed() + (may_be_filling_ ? std::min(next_time(), kSecondLook) : next_time());
  has_refreshed_ = may_be_filling_;
  return nullptr;
}

}  // namespace viewtide::service

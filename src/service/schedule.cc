#include "service/schedule.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/hash.h"
#include "preflight/preflight.h"

namespace viewtide::service {

namespace {

// Set times are looked up on the server's clock again this often.
constexpr Duration kLongestUnchecked = std::chrono::hours(1);

// Nothing if the target does not hold the whole result of that refresh.
std::optional<Date> last_refresh(const preflight::Preflight& checked) {
  const auto& [deployment, record, target] = checked.target_info;
  const preflight::SourceInfo& source = checked.source;
  const bool is_whole = record && record->finished && record->error.empty() && record->state != "building" &&
                        record->contents.definition == source.plan.definition &&
                        record->contents.inputs == source.identity &&
                        record->contents.target_uuid == target.uuid && !checked.restored;
  return is_whole && record->refreshed_at <= source.catalog.deployment.now ? record->refreshed_at
                                                                           : std::nullopt;
}

}  // namespace

Duration share_of(Duration whole, std::string_view name) {
  const double share = ByteReader(digest(name)).number<uint32_t>() / static_cast<double>(UINT32_MAX);
  return std::chrono::duration_cast<Duration>(whole * share);
}

Duration idle_interval_among(size_t views, std::string_view name) {
  const Duration others = Schedule::kIdleInterval * (static_cast<int64_t>(std::max<size_t>(views, 1)) - 1);
  const Duration mean = std::min<Duration>(others, std::chrono::minutes(20));
  return Schedule::kIdleInterval + mean / 2 + share_of(mean, name);
}

Duration polling_interval(const config::View& view, const plan::Plan& plan, Duration longest) {
  // Only a refresh sees what a watermark has, or what is due in `full`.
  if (plan.detection != plan::Detection::stream || plan.full() != nullptr) return Schedule::kIdleInterval;
  const Duration allowed_lag = view.stale_at(plan.strategy(), Date()) - Date();
  return std::clamp(allowed_lag / 4, Schedule::kIdleInterval, longest);
}

void Schedule::follow(const config::View& view, const preflight::Preflight& checked, Duration idle_interval) {
  const plan::Plan& plan = checked.source.plan;
  const config::Timetable times = view.timetable(plan.strategy());
  idle_interval_ = idle_interval;
  interval_ = Duration::zero();
  until_set_time_.reset();
  if (const auto* cron = std::get_if<Cron>(&times)) {
    const Date now = checked.source.catalog.deployment.now;
    until_set_time_ = std::min(cron->next_after(now) - now, kLongestUnchecked);
    interval_ = std::max<Duration>(*until_set_time_, std::chrono::minutes(1));
  } else if (const auto* interval = std::get_if<Duration>(&times)) {
    // A sweep is part of a refresh.
    const Duration sweep = plan.sweep_interval().value_or(Duration::zero());
    interval_ = sweep > Duration::zero() ? std::min(*interval, sweep) : *interval;
  }
}

bool Schedule::resume(const config::View& view, const preflight::Preflight& checked, Duration now) {
  follow(view, checked, idle_interval_);
  const auto last = last_refresh(checked);
  if (is_continuous() || !last) return true;
  const config::Timetable times = view.timetable(checked.source.plan.strategy());
  const auto* cron = std::get_if<Cron>(&times);
  const Date next = cron != nullptr ? cron->next_after(*last) : *last + interval_;
  const Duration left = next - checked.source.catalog.deployment.now;
  if (left <= Duration::zero()) {
    // A view that it reads and that was due no later goes first, or this run would repeat the last.
    const Date upstream_due = checked.source.upstream.due_at;
    const bool is_second = cron != nullptr && *last < upstream_due && upstream_due <= next;
    return !is_second || !wait_for_upstream((cron->next_after(next) - next) / 2, now);
  }
  backoff_ = {};
  waiting_since_.reset();
  due_ = now + until_set_time_.value_or(left);
  return false;
}

// The other view may be paused, or have no worker.
bool Schedule::wait_for_upstream(Duration longest, Duration now) {
  if (!waiting_since_) waiting_since_ = now;
  const Duration waited = now - *waiting_since_;
  if (waited >= longest) return false;
  backoff_ = {};
  due_ = now + std::clamp<Duration>(waited / 10, std::chrono::seconds(1), std::chrono::minutes(1));
  return true;
}

Duration Schedule::time_left(Duration now, bool changed) const {
  return changed && is_continuous() && backoff_ == Duration::zero() ? Duration::zero() : due_ - now;
}

// A run that outlasts its interval skips the beats that it has missed.
void Schedule::succeeded(Duration began, Duration now) {
  backoff_ = {};
  waiting_since_.reset();
  if (!first_) first_ = began;
  if (until_set_time_) {
    due_ = began + *until_set_time_;
  } else {
    due_ = is_continuous() ? now + idle_interval_ : now + interval_ - (now - *first_) % interval_;
  }
}

void Schedule::failed(Duration now) {
  constexpr Duration kFirstBackoff{500};
  // A view with a long interval is likely to be a costly one.
  const Duration longest =
      std::clamp<Duration>(interval_, std::chrono::seconds(30), std::chrono::minutes(10));
  backoff_ = std::clamp(2 * backoff_, kFirstBackoff, longest);
  due_ = now + backoff_;
}

}  // namespace viewtide::service

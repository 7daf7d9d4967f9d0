#include "service/status_cache.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace viewtide::service {

void StatusCache::configure(std::shared_ptr<const config::Config> config) {
  const std::lock_guard lock(mutex_);
  config_ = std::move(config);
  std::map<std::string, Entry> kept;
  for (const config::View& view : config_->views) {
    (kept[view.name] = std::move(entries_[view.name])).card.view = view.name;
  }
  entries_ = std::move(kept);
}

std::shared_ptr<const config::Config> StatusCache::config() const {
  const std::lock_guard lock(mutex_);
  return config_;
}

void StatusCache::note_work(const std::string& view, const control::Outcome& outcome) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[view];
  entry.changes += outcome.changes;
  entry.rows += outcome.rows.written + outcome.rows.deleted;
}

void StatusCache::note_worker(const std::string& view, bool held, const std::string& error) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[view];
  entry.card.held = held;
  entry.error = error;
}

void StatusCache::note_status(const std::string& view, admin::Status status,
                              std::vector<bson::Owned> history) {
  constexpr size_t kMostSamples = 600;
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[view];
  const double seconds = std::exchange(entry.since_status, {}).seconds();
  std::deque<ViewStatus::Sample>& samples = entry.card.samples;
  samples.push_back({std::chrono::floor<Duration>(std::chrono::system_clock::now()), status.lag,
                     static_cast<double>(std::exchange(entry.changes, 0)) / seconds,
                     static_cast<double>(std::exchange(entry.rows, 0)) / seconds});
  if (samples.size() > kMostSamples) samples.pop_front();
  entry.card.status = std::move(status);
  entry.card.history = std::move(history);
  since_contact_.emplace();
}

void StatusCache::note_contact() {
  const std::lock_guard lock(mutex_);
  since_contact_.emplace();
}

std::vector<ViewStatus> StatusCache::cards() const {
  // The record is read again well within this, and until then the view is most likely moving on.
  constexpr Duration kUsualAge = std::chrono::seconds(20);
  const std::lock_guard lock(mutex_);
  std::vector<ViewStatus> cards;
  for (const config::View& view : config_->views) {
    const Entry& entry = entries_.at(view.name);
    admin::Status& status = cards.emplace_back(entry.card).status;
    if (status.lag && entry.since_status.elapsed() > kUsualAge) *status.lag += entry.since_status.elapsed();
    if (one_of(status.state, {"fresh", "incomplete"}) && status.is_late()) status.state = "stale";
    if (entry.error.empty()) continue;
    status.error = entry.error;
    if (!one_of(status.state, {"blocked", "paused"}) && (entry.card.held || !status.holder)) {
      status.state = "failed";
    }
  }
  return cards;
}

std::optional<Duration> StatusCache::since_contact() const {
  const std::lock_guard lock(mutex_);
  return since_contact_ ? std::optional(since_contact_->elapsed()) : std::nullopt;
}

}  // namespace viewtide::service

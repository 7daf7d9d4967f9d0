#include "service/status_cache.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace viewtide::service {

const ViewStatus* FleetStatus::find(std::string_view name) const {
  const auto found =
      std::ranges::find_if(cards, [&](const ViewStatus& card) { return card.view->name == name; });
  return found == cards.end() ? nullptr : &*found;
}

std::optional<Duration> FleetStatus::age() const {
  std::optional<Duration> oldest;
  for (const ViewStatus& card : cards) oldest = std::max(oldest, card.age);
  return oldest;
}

bool FleetStatus::is_current() const {
  return !contact.is_lost() && std::ranges::all_of(cards, &ViewStatus::is_current);
}

void StatusCache::configure(std::shared_ptr<const config::Config> config) {
  const std::lock_guard lock(mutex_);
  config_ = std::move(config);
  std::map<std::string, Entry> kept;
  for (const config::View& view : config_->views) kept[view.name] = std::move(entries_[view.name]);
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
  entry.held = held;
  entry.error = error;
}

void StatusCache::note_status(const std::string& view, admin::Status status, Duration period) {
  constexpr size_t kMostSamples = 600;
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[view];
  const double seconds = entry.since_status ? entry.since_status->seconds() : 1;
  std::deque<ViewDetails::Sample>& samples = entry.details.samples;
  samples.push_back({std::chrono::floor<Duration>(std::chrono::system_clock::now()), status.lag,
                     static_cast<double>(std::exchange(entry.changes, 0)) / seconds,
                     static_cast<double>(std::exchange(entry.rows, 0)) / seconds});
  if (samples.size() > kMostSamples) samples.pop_front();
  entry.status = std::move(status);
  entry.since_status.emplace();
  entry.period = period;
}

void StatusCache::note_history(const std::string& view, std::vector<bson::Owned> history) {
  const std::lock_guard lock(mutex_);
  entries_[view].details.history = std::move(history);
}

void StatusCache::note_contact() {
  const std::lock_guard lock(mutex_);
  has_answered_ = true;
  since_contact_ = {};
  contact_error_.clear();
}

void StatusCache::note_failure(const std::string& error) {
  const std::lock_guard lock(mutex_);
  contact_error_ = error;
}

bool StatusCache::is_watched(const std::string& view) const {
  constexpr Duration kLongestAway = std::chrono::seconds(30);
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(view);
  if (found == entries_.end()) return false;
  const std::optional<Stopwatch>& since = found->second.since_watched;
  return since && since->elapsed() < kLongestAway;
}

ViewStatus StatusCache::card_of(const Entry& entry, const Contact& contact) {
  ViewStatus card{.status = entry.status, .held = entry.held};
  if (entry.since_status) card.age = entry.since_status->elapsed();
  card.is_current = card.age && !contact.is_lost() && *card.age < Contact::kLongestSilence + 2 * entry.period;

  // Until its survey is overdue, the view is most likely moving on.
  admin::Status& status = card.status;
  if (status.lag && !card.is_current) *status.lag += card.age.value_or(Duration::zero());
  if (one_of(status.state, {"fresh", "incomplete"}) && status.is_late()) status.state = "stale";
  if (entry.error.empty()) return card;

  status.error = entry.error;
  if (!one_of(status.state, {"blocked", "paused"}) && (entry.held || !status.holder)) status.state = "failed";
  return card;
}

FleetStatus StatusCache::fleet() const {
  const std::lock_guard lock(mutex_);
  FleetStatus fleet{.config = config_, .contact = contact_now()};
  fleet.cards.reserve(config_->views.size());
  for (const config::View& view : config_->views) {
    fleet.cards.emplace_back(card_of(entries_.at(view.name), fleet.contact)).view = &view;
  }
  return fleet;
}

std::optional<ViewStatus> StatusCache::card(const std::string& view) const {
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(config_->views, view, &config::View::name) == 0) return std::nullopt;
  return card_of(entries_.at(view), contact_now());
}

ViewDetails StatusCache::watch(const std::string& view) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[view];
  entry.since_watched.emplace();
  return entry.details;
}

Contact StatusCache::contact() const {
  const std::lock_guard lock(mutex_);
  return contact_now();
}

}  // namespace viewtide::service

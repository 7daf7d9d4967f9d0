#include "service/surveyor.h"

#include <algorithm>

#include "admin/status.h"
#include "mongo/error.h"
#include "service/database_survey.h"
#include "service/idle_advancer.h"

namespace viewtide::service {
namespace {

using namespace std::chrono_literals;

Duration period_for(size_t databases, size_t views) {
  constexpr Duration kPerDatabase = 140ms;
  constexpr Duration kPerView = 3ms;
  return std::clamp<Duration>(
      std::max(kPerDatabase * static_cast<int64_t>(databases), kPerView * static_cast<int64_t>(views)), 500ms,
      15s);
}

// The surveys of one fleet after another, for as long as their clusters are the same.
class Rounds {
 public:
  Rounds(ServiceState& shared, const Fleet& first)
      : shared_(shared),
        clusters_(first.clusters),
        connections_(*first.config, mongo::Calls::brief),
        advancer_(connections_, clusters_->source_streams) {}

  bool can_follow(const Fleet& fleet) const { return fleet.clusters == clusters_; }

  void follow(const std::shared_ptr<const Fleet>& fleet) {
    if (fleet == fleet_) return;
    std::map<std::string, std::vector<DatabaseSurvey::Member>> members;
    for (const config::View& view : fleet->config->views) {
      const auto runner = fleet->runners.find(view.name);
      members[view.target.database].push_back(
          {&view, runner == fleet->runners.end() ? nullptr : runner->second});
    }
    std::erase_if(surveys_, [&](const auto& entry) { return !members.contains(entry.first); });
    for (auto& [database, some] : members) {
      const auto [entry, is_new] = surveys_.try_emplace(database, shared_, since_history_, database);
      entry->second.set_members(std::move(some));
      if (is_new) unseen_.insert(database);
    }
    fleet_ = fleet;
    shared_.survey_period = period_for(surveys_.size(), fleet->config->views.size());
  }

  // Surveys one database, and returns how long to leave until the next. Those that are new come first.
  Duration take_next() {
    const Stopwatch watch;
    const Duration period = shared_.survey_period;
    if (!unseen_.empty()) {
      const auto found = surveys_.find(unseen_.extract(unseen_.begin()).value());
      if (found != surveys_.end()) take(found->second);
      return {};
    }
    if (surveys_.empty()) {
      keep_contact();
      return period;
    }
    const auto after = surveys_.upper_bound(last_);
    DatabaseSurvey& survey = (after == surveys_.end() ? surveys_.begin() : after)->second;
    last_ = survey.database();
    IdleAdvancer::Pending pending = survey.prepare_advance(advancer_);
    if (take(survey)) advancer_.advance(survey.database(), std::move(pending));
    // Time that one database has overrun is made up by the next few.
    behind_ = std::clamp(behind_ + watch.elapsed() - period / std::ssize(surveys_), -period, period / 4);
    return -std::exchange(behind_, std::max(behind_, Duration::zero()));
  }

  // For when there is no survey to show that MongoDB answers.
  void keep_contact() {
    try {
      mongo::describe_deployment(connections_.target());
      shared_.statuses.note_contact();
    } catch (const Error& error) {
      shared_.statuses.note_failure(error.what());
      connections_.reconnect();
    }
  }

 private:
  // Returns whether it has succeeded.
  bool take(DatabaseSurvey& survey) {
    try {
      if (!since_oplog_start_ || since_oplog_start_->elapsed() > 2s) {
        oplog_start_ = admin::start_of_oplog(connections_.source());
        since_oplog_start_.emplace();
      }
      survey.take(connections_, fleet_->config->lease, oplog_start_);
      return true;
    } catch (const Error& error) {
      if (mongo::is_cut_short(error)) return false;  // as when a tenant is dropped
      // Waiting for the same server once for each database would only make the news slow.
      if (connections_.source().was_unreachable() || connections_.target().was_unreachable()) {
        for (const auto& [database, other] : surveys_) other.report_failure(error.what());
      }
      survey.report_failure(error.what());
      shared_.statuses.note_failure(error.what());
      connections_.reconnect();
      return false;
    }
  }

  ServiceState& shared_;
  std::shared_ptr<Clusters> clusters_;
  std::shared_ptr<const Fleet> fleet_;
  config::Connections connections_;
  IdleAdvancer advancer_;
  Stopwatch since_history_;
  std::map<std::string, DatabaseSurvey> surveys_;
  std::set<std::string> unseen_;
  std::string last_;
  Duration behind_{};
  std::optional<bson::Timestamp> oplog_start_;
  std::optional<Stopwatch> since_oplog_start_;
};

}  // namespace

Surveyor::Surveyor(ServiceState& shared)
    : shared_(shared), thread_([this](const std::stop_token& stop) { keep_surveying(stop); }) {}

void Surveyor::survey(std::shared_ptr<const Fleet> fleet) {
  const std::lock_guard lock(mutex_);
  fleet_ = std::move(fleet);
  alarm_.ring();
}

std::shared_ptr<const Fleet> Surveyor::fleet() const {
  const std::lock_guard lock(mutex_);
  return fleet_;
}

void Surveyor::keep_surveying(const std::stop_token& stop) {
  std::optional<Rounds> rounds;
  for (Duration pause{}; !stop.stop_requested(); alarm_.wait(stop, pause)) {
    const auto current = fleet();
    pause = 1h;
    if (!current) continue;
    if (!rounds || !rounds->can_follow(*current)) rounds.emplace(shared_, *current);
    rounds->follow(current);
    pause = rounds->take_next();

    // Thousands of views in one database are surveyed seldom.
    constexpr Duration kLongestPause = Contact::kLongestSilence / 2;
    for (; pause > kLongestPause && fleet() == current && !stop.stop_requested(); pause -= kLongestPause) {
      alarm_.wait(stop, kLongestPause);
      if (shared_.statuses.contact().error.empty()) rounds->keep_contact();
    }
    if (fleet() != current) pause = {};
  }
}

}  // namespace viewtide::service

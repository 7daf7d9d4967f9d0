#include "service/database_survey.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "admin/status.h"
#include "base/hash.h"
#include "control/history.h"

namespace viewtide::service {
namespace {

// Some collections of one cluster, as they are now.
class Listing {
 public:
  void want(const mongo::Namespace& name) { wanted_[name.database].insert(name.collection); }

  void read(mongo::Client& client) {
    for (const auto& [database, names] : wanted_) {
      std::string views;
      for (mongo::Collection& found : mongo::describe_collections_and_views(client, database, names)) {
        if (found.kind == mongo::Kind::view) views += found.options.bytes();
        const mongo::Namespace name = found.name;
        found_.emplace(name, std::move(found));
      }
      views_[database] = digest(views);
    }
  }

  mongo::Collection operator[](const mongo::Namespace& name) const {
    const auto found = found_.find(name);
    return found == found_.end() ? mongo::Collection{.name = name} : found->second;
  }

  // A MongoDB view may stand on any other.
  std::string layout_of(const mongo::Namespace& name) const {
    const mongo::Collection collection = (*this)[name];
    return collection.kind == mongo::Kind::view
               ? views_.at(name.database)
               : fmt::format("{}/{}/{}", collection.exists(), collection.uuid, collection.options.bytes());
  }

 private:
  std::map<std::string, std::set<std::string>> wanted_;
  std::map<mongo::Namespace, mongo::Collection> found_;
  std::map<std::string, std::string> views_;
};

}  // namespace

void DatabaseSurvey::set_members(std::vector<Member> members) {
  members_ = std::move(members);
  runners_.clear();
  std::map<std::string, History> kept;
  for (const auto& [view, runner] : members_) {
    if (runner) runners_.push_back(runner);
    kept[view->record_name] = std::move(histories_[view->record_name]);
  }
  histories_ = std::move(kept);
}

void DatabaseSurvey::take(config::Connections& connections, Duration lease,
                          std::optional<bson::Timestamp> oplog_start) {
  std::vector<std::string> names;
  std::set<std::string> read;
  Listing inputs;
  Listing own_cluster;
  Listing& targets = connections.same_cluster() ? inputs : own_cluster;
  for (const Member& member : members_) {
    names.push_back(member.view->record_name);
    targets.want(member.view->target);
    for (const mongo::Namespace& input : member.view->reads) {
      inputs.want(input);
      read.insert(input.collection);
    }
    // These include what is beneath a MongoDB view.
    if (const auto idle = member.runner ? member.runner->mailbox().idle_view() : std::nullopt;
        idle && idle->reader) {
      for (const mongo::Collection& input : idle->inputs) read.insert(input.name.collection);
    }
  }
  // The records come first, so that a target which has just been built is not taken for missing.
  auto [found, writers] = control::survey(connections.target(), database_, names, {read.begin(), read.end()});
  advanced_.writers = std::move(writers);
  advanced_.since_writers = {};
  inputs.read(connections.source());
  own_cluster.read(connections.target());
  read_histories(connections.target(), found);
  shared_.statuses.note_contact();

  for (const Member& member : members_) {
    const config::View& view = *member.view;
    const control::Surveyed& surveyed = found.at(view.record_name);
    const std::vector<bson::Owned>& history = histories_.at(view.record_name).latest;
    if (!surveyed.is_unreadable) {
      shared_.statuses.note_status(
          view.name, admin::status_of(view, surveyed, targets[view.target], history, oplog_start),
          shared_.survey_period);
    }
    std::string layout = targets.layout_of(view.target);
    for (const mongo::Namespace& input : view.reads) layout += inputs.layout_of(input);
    if (member.runner) tell_runner(member, surveyed, std::move(layout), lease);
  }
  offer_to_hold(connections.target(), found, lease);
}

// A history is only for the page, so it gets few requests unless someone is looking at it.
void DatabaseSurvey::read_histories(mongo::Client& client,
                                    const std::map<std::string, control::Surveyed>& found) {
  constexpr Duration kBetweenReads{400};
  for (size_t seen = 0; seen < members_.size() && since_history_.elapsed() >= kBetweenReads; ++seen) {
    read_history_if_changed(client, *members_[next_history_++ % members_.size()].view, found);
  }
  for (const Member& member : members_) {
    if (shared_.statuses.is_watched(member.view->name)) read_history_if_changed(client, *member.view, found);
  }
}

void DatabaseSurvey::read_history_if_changed(mongo::Client& client, const config::View& view,
                                             const std::map<std::string, control::Surveyed>& found) {
  constexpr int64_t kRecentRefreshes = 20;
  const auto& record = found.at(view.record_name).record;
  History& history = histories_.at(view.record_name);
  // With no record, nothing shows when a failure to start is noted.
  const std::string state =
      record ? fmt::format("{}/{}/{}", record->epoch, record->sequence, record->error) : random_token();
  // An entry is written after the record.
  if (std::exchange(history.read_for, state) != state) history.reads_due = 2;
  if (history.reads_due == 0) return;

  --history.reads_due;
  std::vector<bson::Owned> entries =
      control::read_history(client, control::RecordId::of(view), kRecentRefreshes);
  history.latest.assign(entries.begin(), entries.begin() + (entries.empty() ? 0 : 1));
  shared_.statuses.note_history(view.name, std::move(entries));
  since_history_ = {};
}

void DatabaseSurvey::tell_runner(const Member& member, const control::Surveyed& found, std::string layout,
                                 Duration lease) const {
  const auto& record = found.record;
  const Duration longest_silence = 2 * std::max(lease, shared_.survey_period.load());
  const auto standby_load = found.lease && found.lease->standby_silence < longest_silence
                                ? found.lease->standby_load
                                : std::nullopt;
  layout += record ? record->definition : std::to_string(static_cast<int>(found.is_unreadable));
  const control::Job* job = found.requests.next_job();
  const Sighting sighting{.paused = found.requests.paused,
                          .job = job != nullptr ? job->id : "",
                          .lease = found.running_lease(),
                          .layout = digest(layout),
                          .version = record ? record->contents.version : "",
                          .standby_load = standby_load};
  const bool may_yield = standby_load && shared_.balancer.may_yield(*standby_load);
  if (member.runner->mailbox().note_sighting(sighting, may_yield)) member.runner->wake();
}

void DatabaseSurvey::offer_to_hold(mongo::Client& client,
                                   const std::map<std::string, control::Surveyed>& found, Duration lease) {
  if (since_offer_ && since_offer_->elapsed() < lease / 3) return;
  std::vector<std::string> views;
  for (const auto& runner : runners_) {
    if (!found.at(runner->view().record_name).running_lease().empty() &&
        runner->mailbox().interests().offers_to_hold) {
      views.push_back(runner->view().record_name);
    }
  }
  if (views.empty()) return;
  control::stand_by(client, database_, views, shared_.balancer.load());
  since_offer_.emplace();
}

void DatabaseSurvey::report_failure(const std::string& error) const {
  for (const auto& runner : runners_) {
    if (runner->mailbox().note_survey_error(error)) runner->wake();
  }
}

}  // namespace viewtide::service

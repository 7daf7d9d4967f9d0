#pragma once

#include <map>

#include "control/survey.h"
#include "service/idle_advancer.h"
#include "service/view_runner.h"

namespace viewtide::service {

// The views that have their records in one database, and what the last surveys have shown of them.
class DatabaseSurvey {
 public:
  struct Member {
    const config::View* view;
    std::shared_ptr<ViewRunner> runner;  // null for a manual view
  };

  // `since_history` is shared with the surveys of the other databases.
  DatabaseSurvey(ServiceState& shared, Stopwatch& since_history, std::string database)
      : shared_(shared), since_history_(since_history), database_(std::move(database)) {}

  const std::string& database() const { return database_; }

  // In the configuration's order.
  void set_members(std::vector<Member> members);

  IdleAdvancer::Pending prepare_advance(IdleAdvancer& advancer) {
    return advancer.prepare(runners_, advanced_, shared_.survey_period);
  }
  // Tells the status cache and the runners what it finds. `oplog_start` is the source's, if it is known.
  void take(config::Connections& connections, Duration lease, std::optional<bson::Timestamp> oplog_start);
  void report_failure(const std::string& error) const;

 private:
  struct History {
    std::string read_for;  // what the record was then
    int reads_due = 0;
    std::vector<bson::Owned> latest;  // one entry at most
  };

  void read_histories(mongo::Client& client, const std::map<std::string, control::Surveyed>& found);
  void read_history_if_changed(mongo::Client& client, const config::View& view,
                               const std::map<std::string, control::Surveyed>& found);
  void tell_runner(const Member& member, const control::Surveyed& found, std::string layout,
                   Duration lease) const;
  void offer_to_hold(mongo::Client& client, const std::map<std::string, control::Surveyed>& found,
                     Duration lease);

  ServiceState& shared_;
  Stopwatch& since_history_;
  std::string database_;
  std::vector<Member> members_;
  std::vector<std::shared_ptr<ViewRunner>> runners_;
  std::map<std::string, History> histories_;  // by record
  size_t next_history_ = 0;
  std::optional<Stopwatch> since_offer_;
  IdleAdvancer::Database advanced_;
};

}  // namespace viewtide::service

#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>

#include "admin/status.h"
#include "control/outcome.h"

namespace viewtide::service {

// What is known of one view.
struct ViewStatus {
  struct Sample {
    Date at;
    std::optional<Duration> lag;
    double changes_per_second = 0;
    double rows_per_second = 0;
  };

  std::string view;
  admin::Status status;  // from MongoDB, so that a standby has it too
  std::vector<bson::Owned> history;
  std::deque<Sample> samples;
  bool held = false;  // by this process
};

// Where the runners and the surveyor leave what the page and the metrics show. Thread-safe.
class StatusCache {
 public:
  void configure(std::shared_ptr<const config::Config> config);
  std::shared_ptr<const config::Config> config() const;

  // From a view's runner. The error is empty once a refresh succeeds.
  void note_work(const std::string& view, const control::Outcome& outcome);
  void note_worker(const std::string& view, bool held, const std::string& error);
  // From the surveyor.
  void note_status(const std::string& view, admin::Status status, std::vector<bson::Owned> history);
  void note_contact();

  // In the configuration's order. Lag goes on growing while MongoDB is out of reach.
  std::vector<ViewStatus> cards() const;
  // Since the surveyor last got an answer, if it ever has.
  std::optional<Duration> since_contact() const;

 private:
  struct Entry {
    ViewStatus card;
    std::string error;  // also one that could not be written to the record
    Stopwatch since_status;
    int64_t changes = 0;  // since the last sample
    int64_t rows = 0;
  };

  mutable std::mutex mutex_;
  std::shared_ptr<const config::Config> config_;
  std::map<std::string, Entry> entries_;
  std::optional<Stopwatch> since_contact_;
};

}  // namespace viewtide::service

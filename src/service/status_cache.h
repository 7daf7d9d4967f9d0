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
  const config::View* view = nullptr;
  admin::Status status;         // from MongoDB, so that a standby has it too
  bool held = false;            // by this process
  std::optional<Duration> age;  // of the status, if it has ever been read
  bool is_current = false;      // no survey of it is overdue, and MongoDB answers
};

// What only a view's own page shows.
struct ViewDetails {
  struct Sample {
    Date at;
    std::optional<Duration> lag;
    double changes_per_second = 0;
    double rows_per_second = 0;
  };

  std::optional<std::vector<bson::Owned>> history;  // newest first, once it has been read
  std::deque<Sample> samples;
};

// How the surveyor gets on with MongoDB.
struct Contact {
  static constexpr Duration kLongestSilence = std::chrono::seconds(5);

  bool has_answered = false;
  Duration silence{};  // since its last answer, or since the start
  std::string error;   // of the last request that has failed since then

  bool is_lost() const { return !has_answered || silence >= kLongestSilence; }
};

// All of a worker's views at one moment.
struct FleetStatus {
  std::shared_ptr<const config::Config> config;  // owns the cards' views
  std::vector<ViewStatus> cards;                 // in the configuration's order
  Contact contact;

  const ViewStatus* find(std::string_view name) const;
  // Of the oldest status.
  std::optional<Duration> age() const;
  bool is_current() const;
};

// Where the runners and the surveyor leave what the page and the metrics show. Thread-safe.
class StatusCache {
 public:
  void configure(std::shared_ptr<const config::Config> config);
  std::shared_ptr<const config::Config> config() const;

  // From a view's runner. The error is empty once a refresh succeeds.
  void note_work(const std::string& view, const control::Outcome& outcome);
  void note_worker(const std::string& view, bool held, const std::string& error);

  // From the surveyor, which comes round again after `period`.
  void note_status(const std::string& view, admin::Status status, Duration period);
  void note_history(const std::string& view, std::vector<bson::Owned> history);
  void note_contact();
  void note_failure(const std::string& error);
  // Whether someone has the view's page open.
  bool is_watched(const std::string& view) const;

  // Lag goes on growing while MongoDB is out of reach.
  FleetStatus fleet() const;
  // Its `view` is null.
  std::optional<ViewStatus> card(const std::string& view) const;
  ViewDetails watch(const std::string& view);
  Contact contact() const;

 private:
  struct Entry {
    admin::Status status;
    ViewDetails details;
    bool held = false;
    std::string error;  // also one that could not be written to the record
    std::optional<Stopwatch> since_status;
    Duration period{};
    std::optional<Stopwatch> since_watched;
    int64_t changes = 0;  // since the last sample
    int64_t rows = 0;
  };

  static ViewStatus card_of(const Entry& entry, const Contact& contact);
  Contact contact_now() const { return {has_answered_, since_contact_.elapsed(), contact_error_}; }

  mutable std::mutex mutex_;
  std::shared_ptr<const config::Config> config_;
  std::map<std::string, Entry> entries_;
  bool has_answered_ = false;
  Stopwatch since_contact_;
  std::string contact_error_;
};

}  // namespace viewtide::service

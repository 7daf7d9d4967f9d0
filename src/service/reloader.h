#pragma once

#include <functional>
#include <future>
#include <memory>
#include <set>

#include "service/fleet.h"

namespace viewtide::service {

// Works out a service's next configuration: when the file is to be read again, and now and then for tenants
// that have come or gone. It asks the server from another thread, since a signal must not wait for an answer.
class Reloader {
 public:
  // Reads the file, and throws if that fails. `views` are the names to keep, or none for all.
  Reloader(std::function<config::Config()> load, std::vector<std::string> views);

  struct Result {
    config::Config config;
    bool is_edited = true;  // and not just of other tenants
  };
  // What a service can start with while the server is down.
  Result without_tenants() const;

  void ask_for_file() { wants_file_ = true; }
  bool is_busy() const { return wants_file_ || pending_.valid() || is_search_due(); }
  // Never waits. Calls `apply`, which may throw, once there is a configuration that differs from the fleet's.
  // Failures go to the log.
  void poll(const std::shared_ptr<const Fleet>& fleet, const std::function<void(Result)>& apply);

 private:
  bool is_search_due() const;
  void start(const std::shared_ptr<const Fleet>& fleet);

  std::function<config::Config()> load_;
  std::vector<std::string> views_;
  config::Config file_;                   // in force, with its templates
  std::optional<config::Config> edited_;  // being checked
  std::set<std::string> denied_;          // databases; only the search that is pending uses it
  std::future<config::Config> pending_;
  bool wants_file_ = false;
  std::optional<Stopwatch> since_search_;
  Duration search_interval_{};
  std::string search_error_;
};

}  // namespace viewtide::service

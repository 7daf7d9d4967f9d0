#pragma once

#include <array>
#include <map>
#include <random>

#include "chaos/bank.h"
#include "harness/project.h"
#include "harness/server.h"

namespace viewtide::harness {

// Runs two workers on a replica set, and breaks things around them. It touches only the processes that it
// started, and their files.
class Saboteur {
 public:
  Saboteur(Cluster& cluster, Bank& bank, const std::string& toml, uint64_t seed);

  // Picks a fault and causes it. Some last until `heal`.
  void strike();
  void heal();

  const Project& project() const { return workers_.front().project; }
  const std::map<std::string, int>& tally() const { return tally_; }
  std::string logs() const;

 private:
  struct Worker {
    Project project;
    Service service;
  };

  int below(int limit) { return static_cast<int>(random_() % static_cast<uint64_t>(limit)); }
  Worker& any_worker() { return workers_.at(below(2)); }
  void kill_worker();
  void pause_worker();
  void force_election();
  void restart_server();
  void freeze_secondary();
  void put_collection_back();
  void put_servers_back();
  void cut_connections();
  void inject_error();
  void wrap_oplog();
  void fill_disk();
  void delete_state();
  void damage_state();
  int any_code();
  void fail_commands(std::string_view how);
  void thaw_servers();
  static void restart(Worker& worker);

  Cluster& cluster_;
  Bank& bank_;
  bool is_debug_build_;  // of the server
  std::map<std::string, Dump> dumps_;
  bool has_backup_ = false;
  std::mt19937_64 random_;
  std::array<Worker, 2> workers_;
  std::map<std::string, int> tally_;
};

}  // namespace viewtide::harness

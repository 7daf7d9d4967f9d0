#pragma once

#include <array>
#include <map>
#include <random>

#include "chaos/bank.h"
#include "harness/project.h"
#include "harness/server.h"
#include "harness/tenants.h"

namespace viewtide::harness {

constexpr int kTenants = 8;

// Runs two workers on a replica set, and breaks things around them. It touches only the processes that it
// started, and their files.
class Saboteur {
 public:
  Saboteur(Cluster& cluster, Bank& bank, const Tenants& tenants, const std::string& toml, uint64_t seed);

  // Picks a fault and causes it. Some last until `heal`.
  void strike();
  void heal();

  const Project& project() const { return workers_.front().project; }
  const std::map<std::string, int>& tally() const { return tally_; }
  std::string logs() const;
  // How often a worker has taken a view over with state that it had kept warm.
  int warm_takeovers() const;
  // Of all servers, from a backup.
  int restores() const { return restores_; }

 private:
  struct Worker {
    Project project;
    Service service;
  };

  int below(int limit) { return static_cast<int>(random_() % static_cast<uint64_t>(limit)); }
  Worker& any_worker() { return workers_.at(below(2)); }
  void kill_worker();
  void stop_worker();
  void change_tenant();
  void drop_tenant();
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
  void restart(Worker& worker);

  Cluster& cluster_;
  Bank& bank_;
  const Tenants& tenants_;
  int earlier_takeovers_ = 0;  // of the processes that have ended
  bool is_debug_build_;        // of the server
  std::map<std::string, Dump> dumps_;
  bool has_backup_ = false;
  int restores_ = 0;
  std::mt19937_64 random_;
  std::array<Worker, 2> workers_;
  std::map<std::string, int> tally_;
};

}  // namespace viewtide::harness

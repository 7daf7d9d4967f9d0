#pragma once

#include <memory>
#include <string>
#include <vector>

#include "harness/process.h"
#include "mongo/client.h"

namespace viewtide::harness {

// A throwaway mongod or mongos on loopback. It takes connections once this is made. The mongod is
// $VIEWTIDE_MONGOD or else the one on PATH, and the mongos is the one beside it.
class Server {
 public:
  enum class Role { mongod, mongos };

  explicit Server(Words flags, Role role = Role::mongod);

  int port() const { return port_; }
  std::string address() const { return "127.0.0.1:" + std::to_string(port_); }
  std::string direct_uri() const { return "mongodb://" + address() + "/?directConnection=true"; }
  Process& process() { return *process_; }
  // Kills it if it still runs, and starts it on the same port and data.
  void restart();
  // These stop it, and leave it stopped. The first copies its data folder, and the second puts that copy
  // back.
  void back_up();
  void put_back();

 private:
  bool start();

  state::ScratchDirectory directory_;
  state::ScratchDirectory backup_;
  Words command_;
  int port_ = 0;
  std::unique_ptr<Process> process_;
};

// A standalone server, a replica set whose first member is its primary, or a router over several replica
// sets.
class Cluster {
 public:
  struct Options {
    int members = 1;  // 0 for a standalone server
    Words flags;
    std::string uri_options;     // for our own client, such as "&tls=true"
    bool all_electable = false;  // otherwise only the first member is
    std::string name;            // of the replica set, if it matters
    int shards = 0;              // of one member each, called shard0, shard1 and so on
  };

  explicit Cluster(const Options& options);

  // Ends in options, so that more can be added with '&'.
  const std::string& uri() const { return uri_; }
  mongo::Client& client() { return *client_; }
  void reconnect(const std::string& uri) { client_ = std::make_unique<mongo::Client>(mongo::Uri(uri)); }
  // Empty unless it is sharded.
  const Words& shard_uris() const { return shard_uris_; }
  Server& member(size_t index) { return *members_.at(index); }
  // Stops every member, does `work` to each, starts them again, and waits for a primary.
  void while_stopped(void (Server::*work)());

 private:
  // Returns its members' addresses.
  Words start_set(const std::string& name, const Options& options, const Words& role);
  void start_router(const Options& options);

  std::vector<std::unique_ptr<Server>> members_;
  std::string uri_;
  Words shard_uris_;

  std::unique_ptr<mongo::Client> client_;
};

// Repeats `work` until the server takes it, for a cluster that may be changing its primary.
void eventually(const std::function<void()>& work);

}  // namespace viewtide::harness

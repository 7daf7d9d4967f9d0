#pragma once

#include <memory>
#include <string>
#include <vector>

#include "harness/process.h"
#include "mongo/client.h"

namespace viewtide::harness {

// A throwaway mongod on loopback, from $VIEWTIDE_MONGOD or else PATH. It takes connections once this is made.
class Mongod {
 public:
  explicit Mongod(Words flags);

  std::string address() const { return "127.0.0.1:" + std::to_string(port_); }
  std::string direct_uri() const { return "mongodb://" + address() + "/?directConnection=true"; }
  Process& process() { return *process_; }

 private:
  state::ScratchDirectory directory_;
  int port_ = 0;
  std::unique_ptr<Process> process_;
};

// A standalone server, or a replica set whose first member is its primary.
class Cluster {
 public:
  struct Options {
    int members = 1;  // 0 for a standalone server
    Words flags;
    std::string uri_options;  // for our own client, such as "&tls=true"
  };
  explicit Cluster(const Options& options);

  // Ends in options, so that more can be added with '&'.
  const std::string& uri() const { return uri_; }
  mongo::Client& client() { return *client_; }
  void reconnect(const std::string& uri) { client_ = std::make_unique<mongo::Client>(mongo::Uri(uri)); }
  Mongod& member(size_t index) { return *members_.at(index); }

 private:
  std::vector<std::unique_ptr<Mongod>> members_;
  std::string uri_;
  std::unique_ptr<mongo::Client> client_;
};

}  // namespace viewtide::harness

#include "harness/server.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <span>

#include "base/hash.h"
#include "base/text.h"
#include "bson/builder.h"
#include "mongo/catalog.h"
#include "mongo/error.h"

namespace viewtide::harness {
namespace {

using bson::doc;

int free_port() {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const bool bound = bind(listener, reinterpret_cast<sockaddr*>(&address), size) == 0 &&
                     getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size) == 0;
  close(listener);
  if (!bound) throw Error("cannot find a free port");
  return ntohs(address.sin_port);
}

// The folder itself stays, since its lock is what keeps it from being swept away.
void copy_over(const std::string& from, const std::string& to) {
  for (const auto& entry : std::filesystem::directory_iterator(to)) std::filesystem::remove_all(entry);
  std::filesystem::copy(from, to, std::filesystem::copy_options::recursive);
}

}  // namespace

Server::Server(Words flags, Role role) : command_(std::move(flags)) {
  const char* chosen = std::getenv("VIEWTIDE_MONGOD");
  std::filesystem::path program = chosen != nullptr ? chosen : "mongod";
  if (role == Role::mongos) program.replace_filename("mongos");
  command_.insert(command_.begin(), program);
  if (role == Role::mongod) command_.insert(command_.end(), {"--dbpath", directory_.path()});
  command_.insert(command_.end(),
                  {"--bind_ip", "127.0.0.1", "--nounixsocket", "--logpath", directory_.path() + "/log",
                   "--setParameter", "diagnosticDataCollectionEnabled=false", "--port", ""});
  // Someone else may take the port between our finding it and the server's binding it.
  for (int attempt = 0; attempt < 3; ++attempt) {
    command_.back() = std::to_string(port_ = free_port());
    if (start()) return;
  }
  throw Error("every port that was tried has been taken");
}

void Server::restart() {
  process_.reset();
  poll_until("the server has its port again", [&] { return start(); });
}

// A killed server's files are as good as a snapshot of its disk.
void Server::back_up() {
  process_.reset();
  copy_over(directory_.path(), backup_.path());
}

void Server::put_back() {
  process_.reset();
  copy_over(backup_.path(), directory_.path());
}

// False if the port is taken.
bool Server::start() {
  constexpr int kPortInUse = 48;
  const std::string log = directory_.path() + "/log";
  std::filesystem::remove(log);
  process_ = std::make_unique<Process>(command_);
  poll_until("the server listens", [&] {
    return !process_->running() || read_file(log).find("Waiting for connections") != std::string::npos;
  });
  if (process_->running() || process_->wait().status == kPortInUse) return process_->running();
  const std::string text = read_file(log);
  throw Error(fmt::format("{} did not start; set $VIEWTIDE_MONGOD, or use ./dev, which installs one. {}{}",
                          command_[0], process_->wait().err,
                          text.substr(text.size() - std::min<size_t>(text.size(), 2000))));
}

Cluster::Cluster(const Options& options) {
  if (options.shards > 0) {
    start_router(options);
    return;
  }
  const std::string name = options.name.empty() ? "set" + random_token().substr(0, 6) : options.name;
  const Words addresses = start_set(name, options, {});
  uri_ = options.members > 1 ? fmt::format("mongodb://{}/?replicaSet={}", join(addresses, ","), name)
                             : members_[0]->direct_uri();
  reconnect(uri_ + "&appName=harness" + options.uri_options);
}

Words Cluster::start_set(const std::string& name, const Options& options, const Words& role) {
  Words flags = options.flags;
  flags.insert(flags.end(), role.begin(), role.end());
  if (options.members > 0) flags.insert(flags.end(), {"--replSet", name});
  const size_t first = members_.size();
  bson::ArrayBuilder members;
  Words addresses;
  for (int i = 0; i < std::max(options.members, 1); ++i) {
    addresses.push_back(members_.emplace_back(std::make_unique<Server>(flags))->address());
    members.add(
        doc({{"_id", i}, {"host", addresses.back()}, {"priority", i == 0 || options.all_electable ? 1 : 0}}));
  }
  if (options.members == 0) return addresses;

  const std::string own_options = "&appName=harness" + options.uri_options;
  // With chaining, a member that a test holds back could hold back another.
  const bson::Owned settings =
      doc({{"electionTimeoutMillis", 3000}, {"heartbeatIntervalMillis", 300}, {"chainingAllowed", false}});
  mongo::Client(mongo::Uri(members_[first]->direct_uri() + own_options))
      .run("admin", doc("replSetInitiate",
                        doc({{"_id", name}, {"members", members.finish()}, {"settings", settings}})));
  poll_until("the replica set has a primary", [&] {
    return std::ranges::any_of(std::span(members_).subspan(first), [&](const auto& member) {
      return mongo::Client(mongo::Uri(member->direct_uri() + own_options))
          .run("admin", doc("hello", 1))["isWritablePrimary"]
          .is_truthy();
    });
  });
  return addresses;
}

void Cluster::while_stopped(void (Server::*work)()) {
  eventually([&] { client_->run("admin", doc("fsync", 1)); });
  for (const auto& member : members_) member->process().signal(SIGKILL);
  for (const auto& member : members_) (*member.*work)();
  for (const auto& member : members_) member->restart();
  // The client stays, since others refer to it. If it takes the primary for a stale one, it starts afresh.
  eventually([&] {
    client_->reconnect();
    mongo::describe_deployment(*client_);
  });
}

void Cluster::start_router(const Options& options) {
  const std::string config = "config/" + start_set("config", options, {"--configsvr"}).front();
  const Server& router =
      *members_.emplace_back(std::make_unique<Server>(Words{"--configdb", config}, Server::Role::mongos));
  uri_ = router.direct_uri();
  reconnect(uri_ + "&appName=harness");
  for (int i = 0; i < options.shards; ++i) {
    const std::string name = "shard" + std::to_string(i);
    client_->run("admin", doc({{"addShard", name + "/" + start_set(name, options, {"--shardsvr"}).front()},
                               {"name", name}}));
    shard_uris_.push_back(members_.back()->direct_uri());
  }
}

void eventually(const std::function<void()>& work) {
  poll_until("the cluster takes it", [&] {
    try {
      work();
      return true;
    } catch (const mongo::Error&) {
      return false;
    }
  });
}

}  // namespace viewtide::harness

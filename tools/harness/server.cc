#include "harness/server.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "bson/builder.h"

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

}  // namespace

Mongod::Mongod(Words flags) {
  const char* chosen = std::getenv("VIEWTIDE_MONGOD");
  const std::string log = directory_.path() + "/mongod.log";
  flags.insert(flags.begin(), chosen != nullptr ? chosen : "mongod");
  flags.insert(flags.end(),
               {"--bind_ip", "127.0.0.1", "--nounixsocket", "--dbpath", directory_.path(), "--logpath", log,
                "--setParameter", "diagnosticDataCollectionEnabled=false", "--port", ""});
  // Someone else may take the port between our finding it and the server's binding it.
  constexpr int kPortInUse = 48;
  for (int attempt = 0; attempt < 3; ++attempt) {
    flags.back() = std::to_string(port_ = free_port());
    process_ = std::make_unique<Process>(flags);
    poll_until("mongod listens", [&] {
      return !process_->running() || read_file(log).find("Waiting for connections") != std::string::npos;
    });
    if (process_->running()) return;
    if (process_->wait().status != kPortInUse) break;
  }
  const std::string text = read_file(log);
  throw Error(fmt::format("{} did not start; set $VIEWTIDE_MONGOD, or use ./dev, which installs one. {}{}",
                          flags[0], process_->wait().err,
                          text.substr(text.size() - std::min<size_t>(text.size(), 2000))));
}

Cluster::Cluster(const Options& options) {
  const std::string name = "set" + random_token().substr(0, 6);
  Words flags = options.flags;
  if (options.members > 0) flags.insert(flags.end(), {"--replSet", name});
  bson::ArrayBuilder members;
  Words addresses;
  for (int i = 0; i < std::max(options.members, 1); ++i) {
    addresses.push_back(members_.emplace_back(std::make_unique<Mongod>(flags))->address());
    members.add(doc({{"_id", i}, {"host", addresses.back()}, {"priority", i == 0 ? 1 : 0}}));
  }
  uri_ = options.members > 1 ? fmt::format("mongodb://{}/?replicaSet={}", join(addresses, ","), name)
                             : members_[0]->direct_uri();
  const std::string own_options = "&appName=harness" + options.uri_options;
  if (options.members > 0) {
    mongo::Client first(mongo::Uri(members_[0]->direct_uri() + own_options));
    const bson::Owned settings = doc({{"electionTimeoutMillis", 3000}, {"heartbeatIntervalMillis", 300}});
    first.run("admin", doc("replSetInitiate",
                           doc({{"_id", name}, {"members", members.finish()}, {"settings", settings}})));
    poll_until("the replica set has a primary",
               [&] { return first.run("admin", doc("hello", 1))["isWritablePrimary"].is_truthy(); });
  }
  client_ = std::make_unique<mongo::Client>(mongo::Uri(uri_ + own_options));
}

}  // namespace viewtide::harness

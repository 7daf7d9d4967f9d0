#pragma once

#include <memory>

#include "config/config.h"
#include "mongo/client.h"

namespace viewtide::refresh {

// The clients for a configuration's source and target clusters, which are one client unless `target_uri` is
// set.
class Connections {
 public:
  explicit Connections(const config::Config& config) : config_(config) { reconnect(); }

  mongo::Client& source() { return *source_; }
  mongo::Client& target() { return target_ ? *target_ : *source_; }
  bool same_cluster() const { return !target_; }

  // Forgets sessions and what was known of the topology, after a failure.
  void reconnect() {
    source_ = std::make_unique<mongo::Client>(config_.uri);
    if (config_.target_uri) target_ = std::make_unique<mongo::Client>(*config_.target_uri);
  }

 private:
  const config::Config& config_;
  std::unique_ptr<mongo::Client> source_;
  std::unique_ptr<mongo::Client> target_;
};

}  // namespace viewtide::refresh

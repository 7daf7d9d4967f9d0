#pragma once

#include <optional>

#include "config/config.h"
#include "mongo/client.h"

namespace viewtide::config {

// The clients for a configuration's source and target clusters, which are one client unless `target_uri` is
// set.
class Connections {
 public:
  explicit Connections(const config::Config& config, mongo::Calls calls = mongo::Calls::of_any_length)
      : source_(config.uri, calls), second_source_(config.uri, calls) {
    if (config.target_uri) target_.emplace(*config.target_uri, calls);
  }

  mongo::Client& source() { return source_; }
  // For work that is worth two of the server's cores.
  mongo::Client& second_source() { return second_source_; }
  mongo::Client& target() { return target_ ? *target_ : source_; }
  bool same_cluster() const { return !target_; }

  void release() {
    source_.release();
    second_source_.release();
    if (target_) target_->release();
  }
  void reconnect() {
    source_.reconnect();
    second_source_.reconnect();
    if (target_) target_->reconnect();
  }

 private:
  mongo::Client source_;
  mongo::Client second_source_;
  std::optional<mongo::Client> target_;
};

}  // namespace viewtide::config

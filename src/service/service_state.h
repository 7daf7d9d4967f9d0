#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "control/heartbeat.h"
#include "detect/shared_stream.h"
#include "service/http/metrics.h"
#include "service/job_pool.h"
#include "service/lease_balancer.h"
#include "service/open_states.h"
#include "service/status_cache.h"

namespace viewtide::service {

// What a service's view runners share. It outlives them.
struct ServiceState {
  StatusCache statuses;
  Metrics metrics;
  LeaseBalancer balancer;
  OpenStates open_states;
  std::atomic<size_t> views = 0;
  std::atomic<Duration> survey_period =
      Duration::zero();  // how long it can take to notice a change of a record
  JobPool pool;
};

// What the views of a configuration share for as long as its clusters and its lease stay the same.
struct Clusters {
  explicit Clusters(const config::Config& config)
      : source_streams(config.uri),
        heartbeat(
            std::make_shared<control::Heartbeat>(config.target_uri.value_or(config.uri), config.lease)) {
    if (config.target_uri) own_target_streams.emplace(*config.target_uri);
  }
  detect::SharedStreams& target_streams() {
    return own_target_streams ? *own_target_streams : source_streams;
  }

  detect::SharedStreams source_streams;
  std::optional<detect::SharedStreams> own_target_streams;
  std::shared_ptr<control::Heartbeat> heartbeat;
};

}  // namespace viewtide::service

#pragma once

#include <map>
#include <memory>

#include "service/view_runner.h"

namespace viewtide::service {

// A service's views at one time.
struct Fleet {
  std::shared_ptr<const config::Config> config;
  std::shared_ptr<Clusters> clusters;
  std::map<std::string, std::shared_ptr<ViewRunner>> runners;  // by view; one that is manual has none

  // The one that can go on keeping a view of another configuration, or null.
  std::shared_ptr<ViewRunner> runner_like(const config::Config& other, config::View view) const {
    const auto found = runners.find(view.name);
    if (found == runners.end() || found->second->has_stood_down()) return nullptr;
    view.defined_at = found->second->view().defined_at;
    const bool is_alike = view == found->second->view() && other.uri == config->uri &&
                          other.target_uri == config->target_uri && other.state_dir == config->state_dir &&
                          other.lease == config->lease && other.standby == config->standby;
    return is_alike ? found->second : nullptr;
  }
};

}  // namespace viewtide::service

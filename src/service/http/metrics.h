#pragma once

#include <memory>
#include <string>

#include "service/status_cache.h"

namespace viewtide::service {

// What /metrics shows: counts of this process's own work, and gauges of every view. Thread-safe.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  // Starts the counters of new views at zero, so that a first failure or rescan shows as an increase, and
  // removes those of views that are gone.
  void keep_views(const std::vector<config::View>& views);
  void note_work(const std::string& view, const control::Outcome& outcome);
  void note_failure(const std::string& view);

  // In Prometheus's text format.
  std::string render(const std::vector<ViewStatus>& cards) const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace viewtide::service

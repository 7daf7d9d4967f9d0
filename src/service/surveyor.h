#pragma once

#include <memory>
#include <mutex>
#include <thread>

#include "service/alarm.h"
#include "service/fleet.h"

namespace viewtide::service {

// Does for all views of a database at once what each would otherwise poll for. From a thread of its own, it
// goes round the databases: it moves idle checkpoints on, reads the records for the page and the metrics, and
// wakes the runners that have something to do. A round takes longer as the fleet grows, so that the load on
// the server does not. Thread-safe.
class Surveyor {
 public:
  explicit Surveyor(ServiceState& shared);

  void survey(std::shared_ptr<const Fleet> fleet);

 private:
  void keep_surveying(const std::stop_token& stop);
  std::shared_ptr<const Fleet> fleet() const;

  ServiceState& shared_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Fleet> fleet_;
  Alarm alarm_;
  std::jthread thread_;
};

}  // namespace viewtide::service

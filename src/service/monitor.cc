#include "service/monitor.h"

#include <algorithm>

#include "control/history.h"
#include "service/alarm.h"

namespace viewtide::service {
namespace {

constexpr int64_t kRecentRefreshes = 5;

// The pauses keep the load on the server the same however many views there are.
void read_all(StatusCache& statuses, const config::Config& config, config::Connections& connections,
              const std::stop_token& stop) {
  const Duration pause =
      std::max(Duration(100), Duration(1000) / std::max<int64_t>(1, std::ssize(config.views)));
  Alarm never;
  for (const config::View& view : config.views) {
    try {
      admin::Status status = admin::read_status(connections, view);
      statuses.note_status(
          view.name, std::move(status),
          control::read_history(connections.target(), control::RecordId::of(view), kRecentRefreshes));
    } catch (const Error&) {
      connections.reconnect();  // the view's runner meets the same failure, and reports it
    }
    never.wait(stop, pause);
  }
  if (config.views.empty()) never.wait(stop, pause);
}

}  // namespace

void monitor(StatusCache& statuses, const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const auto config = statuses.config();
    config::Connections connections(*config, mongo::Calls::brief);
    while (!stop.stop_requested() && config == statuses.config()) {
      read_all(statuses, *config, connections, stop);
    }
  }
}

}  // namespace viewtide::service

#pragma once

#include "service/http/metrics.h"
#include "service/http/waiters.h"
#include "service/status_cache.h"

namespace httplib {
class Server;
}

namespace viewtide::service {

// The other arguments must outlive the server.
void add_routes(httplib::Server& server, StatusCache& statuses, const Metrics& metrics, Waiters& waiters);

}  // namespace viewtide::service

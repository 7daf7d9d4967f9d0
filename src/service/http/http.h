#pragma once

#include <memory>

#include "config/config.h"
#include "service/http/metrics.h"
#include "service/status_cache.h"

namespace viewtide::service {

// Serves the routes from threads of its own, for as long as it lives. Only /wait reaches MongoDB; the others
// read the status cache.
class HttpServer {
 public:
  // Throws if it cannot listen there. Port 0 takes any free one.
  HttpServer(const config::Address& address, StatusCache& statuses, const Metrics& metrics);
  ~HttpServer();

  const std::string& url() const { return url_; }

 private:
  struct Listener;
  std::unique_ptr<Listener> listener_;
  std::string url_;
};

}  // namespace viewtide::service

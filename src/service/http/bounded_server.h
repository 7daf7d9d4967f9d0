#pragma once

#include <httplib.h>

namespace viewtide::service {

// httplib's server, for whole bodies in answer to small requests. Left alone, the library reads a request of
// any size, sends a `Range` without looking at the body's length, and fails on a socket numbered past 1023.
class BoundedServer final : public httplib::Server {
 public:
  // It has a thread for each connection, so an idle server has none. Further connections wait.
  explicit BoundedServer(size_t most_connections);

 private:
  bool process_and_close_socket(socket_t socket) override;
};

}  // namespace viewtide::service

#pragma once

#include <httplib.h>

namespace viewtide::service {

// httplib's server, for whole bodies in answer to small requests. Left alone, the library reads a request of
// any size, sends a `Range` without looking at the body's length, and fails on a socket numbered past 1023.
class BoundedServer final : public httplib::Server {
 public:
  BoundedServer();

 private:
  bool process_and_close_socket(socket_t socket) override;
};

}  // namespace viewtide::service

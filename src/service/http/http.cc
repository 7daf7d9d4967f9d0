#include "service/http/http.h"

#include <fmt/core.h>
#include <httplib.h>

#include "base/error.h"
#include "service/http/bounded_server.h"
#include "service/http/routes.h"

namespace viewtide::service {

struct HttpServer::Listener {
  // Requests that wait can never take these.
  static constexpr size_t kOtherConnections = 32;

  explicit Listener(const StatusCache& statuses) : waiters(statuses) {}

  Waiters waiters;
  BoundedServer server{Waiters::kMost + kOtherConnections};
  std::jthread thread;
};

HttpServer::HttpServer(const config::Address& address, StatusCache& statuses, const Metrics& metrics)
    : listener_(std::make_unique<Listener>(statuses)) {
  httplib::Server& server = listener_->server;
  add_routes(server, statuses, metrics, listener_->waiters);

  // The library's default lets two processes share a port, and each scrape would then reach either.
  int listening = -1;
  server.set_socket_options([&listening](int socket) {
    listening = socket;
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  const int port = address.port == 0 ? server.bind_to_any_port(address.host) : address.port;
  if (port < 0 || (address.port != 0 && !server.bind_to_port(address.host, port))) {
    throw Error(fmt::format(
        R"(cannot listen on {}:{}; if another process has the port, set `listen` or $VIEWTIDE_LISTEN to another, or to "" for no HTTP)",
        address.host, address.port));
  }
  listen(listening, SOMAXCONN);  // with the library's backlog of five, a burst of requests loses a second
  url_ = address.host.find(':') == std::string::npos ? fmt::format("http://{}:{}/", address.host, port)
                                                     : fmt::format("http://[{}]:{}/", address.host, port);
  listener_->thread = std::jthread([&server] { server.listen_after_bind(); });
  while (!server.is_running()) std::this_thread::yield();  // until then, `stop` would do nothing
}

HttpServer::~HttpServer() {
  listener_->waiters.close();
  listener_->server.stop();
}

}  // namespace viewtide::service

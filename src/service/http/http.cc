#include "service/http/http.h"

#include <fmt/core.h>
#include <httplib.h>

#include "base/error.h"
#include "service/http/assets.h"
#include "service/http/bounded_server.h"
#include "service/http/page.h"

namespace viewtide::service {
namespace {

constexpr Duration kLongestSilence = std::chrono::seconds(5);
constexpr const char* kText = "text/plain; charset=utf-8";

void route(httplib::Server& server, const StatusCache& statuses, const Metrics& metrics) {
  const auto serve = [&](const std::string& path, const char* type, std::function<std::string()> body) {
    server.Get(path, [type, body = std::move(body)](const httplib::Request& /*request*/,
                                                    httplib::Response& response) {
      // Given the text itself, the library would spend far longer compressing it than sending it.
      const auto text = std::make_shared<const std::string>(body());
      response.set_content_provider(text->size(), type,
                                    [text](size_t offset, size_t length, httplib::DataSink& sink) {
                                      return sink.write(text->data() + offset, length);
                                    });
    });
  };
  serve("/", "text/html; charset=utf-8", [&] { return render_page(*statuses.config(), statuses.cards()); });
  serve(R"(/page\.css)", "text/css", [] { return std::string(kPageStyle); });
  serve(R"(/page\.js)", "text/javascript", [] { return std::string(kChartLibrary) += kPageScript; });
  serve("/metrics", "text/plain; version=0.0.4; charset=utf-8",
        [&] { return metrics.render(statuses.cards()); });
  serve("/healthz", kText, [] { return "ok\n"; });
  server.Get("/readyz", [&](const httplib::Request& /*request*/, httplib::Response& response) {
    const bool ready = statuses.since_contact().value_or(Duration::max()) < kLongestSilence;
    response.status = ready ? 200 : 503;
    response.set_content(ready ? "ok\n" : "MongoDB does not answer\n", kText);
  });
  server.set_default_headers(
      {{"Content-Security-Policy", "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cache-Control", "no-store"}});
}

}  // namespace

struct HttpServer::Listener {
  BoundedServer server;
  std::jthread thread;
};

HttpServer::HttpServer(const config::Address& address, const StatusCache& statuses, const Metrics& metrics)
    : listener_(std::make_unique<Listener>()) {
  httplib::Server& server = listener_->server;
  route(server, statuses, metrics);

  // The library's default lets two processes share a port, and each scrape would then reach either.
  server.set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  const int port = address.port == 0 ? server.bind_to_any_port(address.host) : address.port;
  if (port < 0 || (address.port != 0 && !server.bind_to_port(address.host, port))) {
    throw Error(fmt::format(
        R"(cannot listen on {}:{}; if another process has the port, set `listen` or $VIEWTIDE_LISTEN to another, or to "" for no HTTP)",
        address.host, address.port));
  }
  url_ = address.host.find(':') == std::string::npos ? fmt::format("http://{}:{}/", address.host, port)
                                                     : fmt::format("http://[{}]:{}/", address.host, port);
  listener_->thread = std::jthread([&server] { server.listen_after_bind(); });
  while (!server.is_running()) std::this_thread::yield();  // until then, `stop` would do nothing
}

HttpServer::~HttpServer() { listener_->server.stop(); }

}  // namespace viewtide::service

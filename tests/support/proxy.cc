#include "support/proxy.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"

namespace viewtide::test {
namespace {

sockaddr_in loopback(int port) {
  return {.sin_family = AF_INET,
          .sin_port = htons(static_cast<uint16_t>(port)),
          .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

// One message of the wire protocol, which starts with its length. Empty at the end of the connection.
std::string receive_message(int socket) {
  std::string message(sizeof(int32_t), '\0');
  if (recv(socket, message.data(), message.size(), MSG_PEEK | MSG_WAITALL) != std::ssize(message)) return "";
  message.resize(load<int32_t>(message.data()));
  return recv(socket, message.data(), message.size(), MSG_WAITALL) == std::ssize(message) ? message : "";
}

}  // namespace

Proxy::Proxy(int server_port, std::string from, std::string to)
    : server_port_(server_port),
      from_(std::move(from)),
      to_(std::move(to)),
      listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  if (bind(listener_, reinterpret_cast<sockaddr*>(&address), size) != 0 ||
      listen(listener_, SOMAXCONN) != 0 ||
      getsockname(listener_, reinterpret_cast<sockaddr*>(&address), &size) != 0) {
    throw Error("the proxy cannot listen");
  }
  port_ = ntohs(address.sin_port);
  thread_ = std::jthread([this] {
    std::vector<std::jthread> connections;
    for (int client = 0; (client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
      connections.emplace_back([this, client] { serve(client); });
    }
  });
}

// Its clients must have gone.
Proxy::~Proxy() {
  shutdown(listener_, SHUT_RDWR);
  thread_.join();
  close(listener_);
}

void Proxy::serve(int client) const {
  const int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const sockaddr_in address = loopback(server_port_);
  std::array<pollfd, 2> ends{{{client, POLLIN}, {server, POLLIN}}};
  for (bool open = connect(server, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
       open && poll(ends.data(), ends.size(), -1) > 0;) {
    const bool is_reply = ends[0].revents == 0;
    std::string message = receive_message(is_reply ? server : client);
    for (size_t at = 0; is_reply && (at = message.find(from_, at)) != std::string::npos;) {
      message.replace(at, to_.size(), to_);
    }
    open = !message.empty() &&
           send(is_reply ? client : server, message.data(), message.size(), MSG_NOSIGNAL) > 0;
  }
  close(server);
  close(client);
}

}  // namespace viewtide::test

#pragma once

#include <string>
#include <thread>

namespace viewtide::test {

// Stands before a server on loopback, and replaces one text in its replies by another of the same length.
class Proxy {
 public:
  Proxy(int server_port, std::string from, std::string to);
  ~Proxy();
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;

  int port() const { return port_; }

 private:
  void serve(int client) const;

  int server_port_;
  std::string from_;
  std::string to_;
  int listener_;
  int port_ = 0;
  std::jthread thread_;
};

}  // namespace viewtide::test

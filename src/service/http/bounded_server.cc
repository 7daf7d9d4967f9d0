#include "service/http/bounded_server.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <future>
#include <semaphore>

#include "base/time.h"

namespace viewtide::service {
namespace {

// Owns a socket, on which the library has set time-outs. What it reads ends at a limit in bytes or in time.
class Connection final : public httplib::Stream {
 public:
  explicit Connection(int socket) : socket_(socket) {}
  ~Connection() override { close(socket_); }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  ssize_t read(char* into, size_t size) override {
    constexpr Duration kLongestRequest = std::chrono::seconds(5);
    if (taken_ == received_) {
      if (received_ == request_.size() || watch_.elapsed() > kLongestRequest) return -1;
      const ssize_t more = recv(socket_, request_.data() + received_, request_.size() - received_, 0);
      if (more <= 0) return more;
      received_ += static_cast<size_t>(more);
    }
    const size_t count = std::string_view(request_.data(), received_).copy(into, size, taken_);
    taken_ += count;
    return static_cast<ssize_t>(count);
  }

  ssize_t write(const char* from, size_t size) override { return send(socket_, from, size, MSG_NOSIGNAL); }
  bool is_readable() const override { return true; }
  bool is_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  // The library asks only to see whether select() could take it.
  socket_t socket() const override { return 0; }

 private:
  int socket_;
  std::array<char, size_t{16} << 10U> request_{};
  size_t received_ = 0;
  size_t taken_ = 0;
  Stopwatch watch_;
};

class ThreadPerTask final : public httplib::TaskQueue {
 public:
  explicit ThreadPerTask(size_t most) : vacancies_(static_cast<ptrdiff_t>(most)) {}

  // Later releases of the library ask whether the task was taken.
  using Taken = decltype(std::declval<TaskQueue>().enqueue({}));
  Taken enqueue(std::function<void()> task) override {
    vacancies_.acquire();
    std::erase_if(
        tasks_, [](const auto& one) { return one.wait_for(Duration::zero()) == std::future_status::ready; });
    tasks_.push_back(std::async(std::launch::async, [this, task = std::move(task)] {
      task();
      vacancies_.release();
    }));
    return static_cast<Taken>(true);
  }

  void shutdown() override { tasks_.clear(); }

 private:
  std::counting_semaphore<> vacancies_;
  std::vector<std::future<void>> tasks_;
};

}  // namespace

BoundedServer::BoundedServer(size_t most_connections) {
  new_task_queue = [most_connections] { return new ThreadPerTask(most_connections); };

  // Before any body is read.
  set_pre_routing_handler([](const httplib::Request& request, httplib::Response& response) {
    if (request.method == "GET" || request.method == "HEAD") return HandlerResponse::Unhandled;
    response.status = 405;
    response.set_header("Allow", "GET, HEAD");
    return HandlerResponse::Handled;
  });
}

bool BoundedServer::process_and_close_socket(socket_t socket) {
  Connection connection(socket);
  bool closed = false;
  // HTTP lets a server answer a request for a range with the whole.
  const auto ignore_ranges = [](httplib::Request& request) { request.ranges.clear(); };
#ifdef VIEWTIDE_HTTPLIB_0_18
  return process_request(connection, "", 0, "", 0, /*close_connection=*/true, closed, ignore_ranges);
#else
  return process_request(connection, /*close_connection=*/true, closed, ignore_ranges);
#endif
}

}  // namespace viewtide::service

#include "service/service.h"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <future>
#include <list>

#include "admin/check_edit.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "refresh/retry.h"
#include "service/http/http.h"
#include "service/monitor.h"
#include "service/view_runner.h"

namespace viewtide::service {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTimeToFinish = 2500ms;
constexpr Duration kTimeToAbandon = 1500ms;

bool is_kept_alike(const ViewRunner& runner, const config::Config& config, config::View view) {
  const config::Config& old = runner.config();
  view.defined_at = runner.view().defined_at;
  return view == runner.view() && config.uri == old.uri && config.target_uri == old.target_uri &&
         config.state_dir == old.state_dir && config.lease == old.lease && !runner.has_stood_down();
}

// Throws if one of the views could not be kept, so that an edit never stops a view that is running.
config::Config checked(config::Config config, const std::vector<std::string>& names) {
  config::Connections connections(config, mongo::Calls::brief);
  for (const config::View& view : config.views) {
    if (!one_of(view.name, names)) continue;
    try {
      refresh::with_retries(connections, view.name, [&] { admin::check_edit(connections, view); });
    } catch (const Error& error) {
      throw Error(fmt::format("{}: {}", view.name, error.what()));
    }
  }
  return config;
}

class Service {
 public:
  explicit Service(config::Config config) {
    apply(std::move(config));
    monitor_ = std::jthread([this](const std::stop_token& stop) { monitor(shared_.statuses, stop); });
  }

  // The server may be slow to answer, and a signal must not wait for it.
  std::future<config::Config> check(config::Config loaded) const {
    // The same Uri has the same connections.
    const auto old = shared_.statuses.config();
    if (loaded.uri == old->uri) loaded.uri = old->uri;
    if (loaded.target_uri == old->target_uri) loaded.target_uri = old->target_uri;
    std::vector<std::string> edited;
    for (const ViewRunner& runner : runners_) {
      const auto view = std::ranges::find(loaded.views, runner.view().name, &config::View::name);
      if (view != loaded.views.end() && !runner.is_failing() && !is_kept_alike(runner, loaded, *view)) {
        edited.push_back(view->name);
      }
    }
    return std::async(std::launch::async, checked, std::move(loaded), std::move(edited));
  }

  // Only the runners of views that have changed are replaced. Changes nothing if it throws.
  void apply(config::Config loaded) {
    const auto old = shared_.statuses.config();
    const auto config = std::make_shared<const config::Config>(std::move(loaded));
    if (!old) shared_.statuses.configure(config);
    if (!old || old->listen != config->listen) {
      try {
        listen(config->listen);
      } catch (const Error&) {
        if (old) listen(old->listen);
        throw;
      }
    }
    shared_.statuses.configure(config);
    share_memory_among(config->views.size());
    if (!old || old->uri != config->uri || old->target_uri != config->target_uri) {
      streams_ = std::make_shared<ClusterStreams>(*config);
    }

    std::list<ViewRunner> kept;
    for (const config::View& view : config->views) {
      const auto equivalent = std::ranges::find_if(
          runners_, [&](const ViewRunner& runner) { return is_kept_alike(runner, *config, view); });
      equivalent == runners_.end() ? static_cast<void>(kept.emplace_back(shared_, config, view, streams_))
                                   : kept.splice(kept.end(), runners_, equivalent);
    }
    retire_all();
    runners_.swap(kept);
    log::info("keeping " + counted(std::ssize(runners_), "view"));
  }

  void bury_retired() {
    retired_.remove_if([](const ViewRunner& runner) { return runner.has_stopped(); });
  }

  // A runner may be deep in a call to the server. Any step can be abandoned, so the process does not wait for
  // it.
  [[noreturn]] void exit() {
    retire_all();
    const auto all_stopped = [&] { return std::ranges::all_of(retired_, &ViewRunner::has_stopped); };
    for (const Stopwatch watch; !all_stopped() && watch.elapsed() < kTimeToFinish;) {
      std::this_thread::sleep_for(5ms);
    }
    const auto abandoning = std::async(std::launch::async, [&] {
      for (const ViewRunner& runner : retired_) {
        if (runner.has_stopped()) continue;
        config::Connections connections(runner.config());
        control::abandon_lease(connections.target(), control::RecordId::of(runner.view()));
      }
    });
    log::info(abandoning.wait_for(kTimeToAbandon) == std::future_status::ready
                  ? "stopped"
                  : "stopped; MongoDB does not answer, so leases will end by themselves");
    std::quick_exit(0);
  }

 private:
  void listen(const std::optional<config::Address>& address) {
    http_.reset();  // it may have the same port
    if (address) http_ = std::make_unique<HttpServer>(*address, shared_.statuses, shared_.metrics);
    if (http_) log::info("the status page is at " + http_->url());
  }

  void retire_all() {
    for (ViewRunner& runner : runners_) runner.request_stop();
    retired_.splice(retired_.end(), runners_);
  }

  ServiceState shared_;
  std::shared_ptr<ClusterStreams> streams_;
  std::list<ViewRunner> runners_;
  std::list<ViewRunner> retired_;  // asked to stop
  std::unique_ptr<HttpServer> http_;
  std::jthread monitor_;
};

}  // namespace

void serve(const std::function<config::Config()>& load, LogFormat format) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  mallopt(M_ARENA_MAX, 2);  // each thread's arena would keep the most that its view has ever needed
  format_logs(format);

  Service service(load());
  std::future<config::Config> reloading;
  for (bool hung_up = false;; service.bury_retired()) {
    const timespec majority_timeout =
        reloading.valid() || hung_up ? timespec{.tv_nsec = 10'000'000} : timespec{.tv_sec = 5};
    const int received = sigtimedwait(&signals, nullptr, &majority_timeout);
    if (received == SIGTERM || received == SIGINT) service.exit();
    hung_up = hung_up || received == SIGHUP;
    try {
      if (!reloading.valid() && std::exchange(hung_up, false)) reloading = service.check(load());
      if (reloading.valid() && reloading.wait_for(0s) == std::future_status::ready) {
        service.apply(reloading.get());
      }
    } catch (const Error& error) {
      log::error(fmt::format("keeping the old configuration, because the new one fails: {}", error.what()));
    }
  }
}

}  // namespace viewtide::service

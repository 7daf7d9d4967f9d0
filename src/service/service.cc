#include "service/service.h"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <future>
#include <set>

#include "base/log.h"
#include "base/memory.h"
#include "base/open_files.h"
#include "base/text.h"
#include "service/http/http.h"
#include "service/reloader.h"
#include "service/surveyor.h"

namespace viewtide::service {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTimeToFinish = 2500ms;
constexpr Duration kTimeToAbandon = 1500ms;

std::vector<mongo::Namespace> upstream_targets(const std::map<std::string_view, const config::View*>& views,
                                               const config::View& view) {
  std::vector<mongo::Namespace> targets;
  for (const std::string& name : view.upstream_views) {
    if (const auto found = views.find(name); found != views.end()) targets.push_back(found->second->target);
  }
  return targets;
}

void end_unused_streams(const Fleet& fleet) {
  std::set<std::string> databases;
  for (const config::View& view : fleet.config->views) {
    databases.insert({view.source.database, view.target.database});
  }
  fleet.clusters->source_streams.keep_only(databases);
  fleet.clusters->target_streams().keep_only(databases);
}

// Of those that are gone. Any other view's is removed by its runner.
void remove_state_of_manual_views(const config::Config& before, const config::Config& after) {
  std::set<std::string_view> staying;
  for (const config::View& view : after.views) staying.insert(view.name);
  for (const config::View& view : before.views) {
    if (view.is_manual() && !staying.contains(view.name)) remove_local_state(before, view);
  }
}

class Service {
 public:
  std::shared_ptr<const Fleet> fleet() const { return fleet_; }

  // Only the runners of views that have changed are replaced. Changes nothing if it throws.
  void apply(Reloader::Result loaded) {
    const auto config = std::make_shared<const config::Config>(std::move(loaded.config));
    const auto old = fleet_ ? fleet_->config : nullptr;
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
    shared_.metrics.keep_views(config->views);
    shared_.views = config->views.size();
    shared_.open_states.fit(most_open_files(), std::ssize(config->views),
                            static_cast<int64_t>(config->threads));
    shared_.pool.set_threads(config->threads);
    share_memory_among(std::min(config->views.size(), 2 * config->threads));

    const bool has_same_clusters = old && old->uri == config->uri && old->target_uri == config->target_uri &&
                                   old->lease == config->lease;
    auto fleet = std::make_shared<Fleet>(
        config, has_same_clusters ? fleet_->clusters : std::make_shared<Clusters>(*config));
    const std::vector<ViewRunner*> added = add_runners(*fleet);
    end_unused_streams(*fleet);
    // A tenant's local state holds copies of data that the user has dropped.
    if (!loaded.is_edited) remove_state_of_manual_views(*old, *config);
    retire_all_but(*fleet, loaded.is_edited ? ViewRunner::LocalState::keep : ViewRunner::LocalState::remove);
    fleet_ = std::move(fleet);
    surveyor_.survey(fleet_);
    for (ViewRunner* runner : added) runner->start();
    log::info("keeping " + counted(std::ssize(config->views), "view"));
  }

  void bury_retired() {
    std::erase_if(retired_, [](const auto& runner) { return runner->has_stopped(); });
  }

  // A runner may be deep in a call to the server. Any step can be abandoned, so the process does not wait for
  // it.
  [[noreturn]] void exit() {
    retire_all_but({}, ViewRunner::LocalState::keep);
    const auto all_stopped = [&] { return std::ranges::all_of(retired_, &ViewRunner::has_stopped); };
    for (const Stopwatch watch; !all_stopped() && watch.elapsed() < kTimeToFinish;) {
      std::this_thread::sleep_for(5ms);
    }
    const auto abandoning = std::async(std::launch::async, [&] {
      for (const auto& runner : retired_) {
        if (runner->has_stopped()) continue;
        config::Connections connections(runner->settings());
        control::abandon_lease(connections.target(), control::RecordId::of(runner->view()));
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

  // Returns those that are new.
  std::vector<ViewRunner*> add_runners(Fleet& fleet) {
    // With the views in it, each runner would keep the whole configuration of its time alive.
    const auto settings = std::make_shared<config::Config>(*fleet.config);
    settings->views = std::vector<config::View>();
    std::map<std::string_view, const config::View*> views;
    std::vector<ViewRunner*> added;
    for (const config::View& view : fleet.config->views) {
      views.emplace(view.name, &view);
      if (view.is_manual()) continue;
      auto& runner = fleet.runners[view.name] = fleet_ ? fleet_->runner_like(*fleet.config, view) : nullptr;
      if (runner) continue;
      runner = std::make_shared<ViewRunner>(shared_, settings, fleet.clusters, view,
                                            upstream_targets(views, view));
      added.push_back(runner.get());
    }
    return added;
  }

  void retire_all_but(const Fleet& next, ViewRunner::LocalState of_those_gone) {
    if (!fleet_) return;
    for (const auto& [name, runner] : fleet_->runners) {
      const auto successor = next.runners.find(name);
      if (successor != next.runners.end() && successor->second == runner) continue;
      runner->request_stop(successor == next.runners.end() ? of_those_gone : ViewRunner::LocalState::keep);
      retired_.push_back(runner);
    }
  }

  ServiceState shared_;
  std::shared_ptr<const Fleet> fleet_;
  std::vector<std::shared_ptr<ViewRunner>> retired_;  // asked to stop
  std::unique_ptr<HttpServer> http_;
  Surveyor surveyor_{shared_};
};

}  // namespace

void serve(const std::function<config::Config()>& load, const std::vector<std::string>& views,
           LogFormat format) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  mallopt(M_ARENA_MAX, 2);  // each thread's arena would keep the most that it has ever needed
  format_logs(format);

  Reloader reloader(load, views);
  Service service;
  service.apply(reloader.without_tenants());
  for (;; service.bury_retired()) {
    const timespec pause = reloader.is_busy() ? timespec{.tv_nsec = 10'000'000} : timespec{.tv_sec = 1};
    const int received = sigtimedwait(&signals, nullptr, &pause);
    if (received == SIGTERM || received == SIGINT) service.exit();
    if (received == SIGHUP) reloader.ask_for_file();
    reloader.poll(service.fleet(), [&](Reloader::Result loaded) { service.apply(std::move(loaded)); });
  }
}

}  // namespace viewtide::service

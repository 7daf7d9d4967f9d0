// Many views on one worker.

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <ranges>
#include <thread>

#include "base/error.h"
#include "bench/bench.h"
#include "bson/builder.h"
#include "bson/shell_parser.h"
#include "harness/tenants.h"
#include "mongo/cursor.h"

namespace viewtide::harness {
namespace {

using namespace std::chrono_literals;

constexpr int kTenants = 100;
constexpr int kBuilds = 5;

int64_t requests_so_far(const Database& database) {
  return database.run(bson::doc("serverStatus", 1))["network"]["numRequests"].as_int64();
}

int64_t connections_of_viewtide(mongo::Client& client) {
  return std::ssize(
      Database(client, "admin")
          .aggregate("", bson::parse_value("[{ $currentOp: { allUsers: true, idleConnections: true } "
                                           "}, { $match: { appName: 'viewtide' } }]")));
}

void await_all(const Tenants& tenants) {
  for (int tenant = 0; tenant < kTenants; ++tenant) {
    poll_until(
        "a tenant's views are exact", [&] { return tenants.is_exact(tenant); }, 10min);
  }
}

void measure_idle_fleet(Bench& bench, Report& report, const Project& project) {
  constexpr auto kSettling = 30s;
  constexpr auto kIdleTime = 30s;
  const Tenants tenants(bench.cluster().client(), "tenant_", 3);
  project.configure(bench.toml(tenants.tables()));
  const Service service = project.serve_with_open_files(1024);
  await_all(tenants);
  std::this_thread::sleep_for(kSettling);

  const int64_t requests = requests_so_far(bench.database());
  const double cpu_seconds = service.process->cpu_seconds();
  std::this_thread::sleep_for(kIdleTime);
  fmt::print("\nfleet, 300 idle views in 100 databases:\n");
  report.at_most("requests a second",
                 static_cast<double>(requests_so_far(bench.database()) - requests) / kIdleTime.count(), 60);
  report.at_most("connections", static_cast<double>(connections_of_viewtide(bench.cluster().client())), 40);
  report.at_most("threads", static_cast<double>(service.process->count_of("task")), 40);
  report.at_most("open files", static_cast<double>(service.process->count_of("fd")), 1024);
  Report::show("% of a core", 100 * (service.process->cpu_seconds() - cpu_seconds) / kIdleTime.count());
  double lag = 0;
  for (const bson::Owned& status : json_lines(project.must_run({"status", "--json"}))) {
    lag = std::max(lag, status["lag_seconds"].as_double());
  }
  report.at_most("greatest lag, s", lag, 60);
  if (service.has_logged_error()) throw Error("the service has failed: " + service.process->errors_so_far());
  service.stop();
}

// One write at a time, each to another tenant, until the work has ended.
void measure_latency(Report& report, const Tenants& tenants, const Service& service, std::string_view work,
                     const std::function<bool()>& has_ended) {
  std::vector<double> delays;
  for (int write = 0; !has_ended(); ++write) {
    const Database tenant = tenants[write % kTenants];
    const auto before = tenant.find("v0");
    tenants.change(write % kTenants);
    const Stopwatch watch;
    while (tenant.find("v0") == before) {
      if (watch.elapsed() > 1min) {
        throw Error("the row of a write never came: " + service.process->errors_so_far());
      }
      std::this_thread::sleep_for(2ms);
    }
    delays.push_back(1000 * watch.seconds());
    std::this_thread::sleep_for(50ms);
  }
  std::ranges::sort(delays);
  Report::show(fmt::format("writes during five {}", work), static_cast<double>(delays.size()));
  Report::show("from write to row, median, ms", median(delays));
  report.at_most("from write to row, 99th percentile, ms", delays.at(delays.size() * 99 / 100), 1000);
}

void measure_busy_fleet(Bench& bench, Report& report, const Project& project) {
  constexpr int kViewsEach = 10;
  const Tenants tenants(bench.cluster().client(), "tenant_", kViewsEach);
  project.configure(bench.toml(tenants.tables()));
  const Service service = project.serve();
  await_all(tenants);
  std::this_thread::sleep_for(20s);

  fmt::print("\nfleet, 1,000 views in 100 databases:\n");
  const double seconds = seconds_of([&] {
    for (int tenant = 0; tenant < kTenants; ++tenant) tenants.change(tenant);
    await_all(tenants);
  });
  Report::show("views refreshed a second, with a change in each", kTenants * kViewsEach / seconds);

  const auto add_large_views = [&](std::string_view reconcile) {
    std::string tables = tenants.tables();
    for (int view = 0; view < kBuilds; ++view) {
      tables += Bench::view_table(fmt::format("large{}", view), pipeline_by("'$customer'")) +
                fmt::format("reconcile = '{}'\n", reconcile);
    }
    project.configure(bench.toml(tables));
    service.process->signal(SIGHUP);
  };
  const auto for_all_large_views = [](const std::function<bool(const std::string&)>& holds) {
    return [holds] {
      return std::ranges::all_of(std::views::iota(0, kBuilds),
                                 [&](int view) { return holds(fmt::format("large{}", view)); });
    };
  };

  add_large_views("never");
  poll_until("the builds have begun", [&] { return service.has_logged("keeping 1005 views"); });
  measure_latency(report, tenants, service, "builds", for_all_large_views([&](const std::string& view) {
                    return service.has_logged(view + ": build,");
                  }));

  add_large_views("1s");
  measure_latency(report, tenants, service, "reconciliations",
                  for_all_large_views([&](const std::string& view) {
                    return mongo::find_one(bench.cluster().client(), {"shop", "_viewtide.views"},
                                           bson::doc("_id", view))["reconciledAt"]
                        .present();
                  }));
  add_large_views("never");

  Report::show("to fetch the status page, ms",
               1000 * seconds_of([&] {
                 Process({"curl", "--silent", "--noproxy", "*", service.url}).wait();
               }));
  await_all(tenants);
  report.at_most("peak memory, MB", static_cast<double>(service.stop().peak_bytes) / 1e6, 1000);
  for (int view = 0; view < kBuilds; ++view) {
    project.must_run({"drop", "--delete-target", fmt::format("large{}", view)});
  }
}

}  // namespace

void fleet(Bench& bench, Report& report) {
  const Tenants tenants(bench.cluster().client(), "tenant_", 0);
  for (int tenant = 0; tenant < kTenants; ++tenant) {
    for (int amount = 1; amount <= 3; ++amount) tenants.change(tenant, amount);
  }
  const Project project;
  measure_idle_fleet(bench, report, project);
  measure_busy_fleet(bench, report, project);
  for (int tenant = 0; tenant < kTenants; ++tenant) tenants.drop(tenant);
}

}  // namespace viewtide::harness

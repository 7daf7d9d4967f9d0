// Measures builds and refreshes beside a full $out on the same server, and fails if a ratio misses its goal.
// docs/performance.md gives the method.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/shell_parser.h"
#include "harness/project.h"
#include "harness/server.h"
#include "harness/shop.h"

namespace viewtide::harness {
namespace {

using bson::doc;

constexpr int kOrders = 1'000'000;
constexpr int kChanges = kOrders / 1000;
constexpr int kRefreshes = 5;
constexpr int kOuts = 3;
constexpr double kMostMegabytes = 512;

struct Workload {
  std::string name;
  std::string key;
  double least_speedup;
  double most_build_ratio;

  std::string pipeline() const {
    return fmt::format(
        "[{{ $match: {{ status: 'paid' }} }}, {{ $group: {{ _id: {}, total: {{ $sum: '$amount' }}, "
        "orders: {{ $sum: 1 }}, largest: {{ $max: '$amount' }} }} }}]",
        key);
  }
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

class Bench {
 public:
  Bench()
      : cluster_({.flags = {"--wiredTigerCacheSizeGB", "4"}}),
        database_(cluster_.client(), "shop"),
        shop_(database_, kOrders) {
    const bson::Owned build = cluster_.client().run("admin", doc("buildInfo", 1));
    if (build["debug"].is_truthy())
      throw Error("this mongod is a debug build, so its times mean nothing; set $VIEWTIDE_MONGOD to another");
    settle();
    fmt::print("MongoDB {}, {} orders, {} changes per refresh\n\n", build["version"].as_string(), kOrders,
               kChanges);
    fmt::print("{:12} {:>8} {:>9} {:>22} {:>8} {:>20} {:>8}\n", "view", "$out", "refresh",
               "times as fast (goal)", "build", "times $out (goal)", "memory");
  }

  bool measure(const Workload& workload) {
    const Project project;
    project.configure(
        fmt::format("uri = '{}'\ndatabase = 'shop'\n[views.{}]\nsource = 'orders'\npipeline = '''{}'''\n",
                    cluster_.uri(), workload.name, workload.pipeline()));
    const double out = best_out(workload);
    settle();
    const Exited build = refresh(project, "build");
    int64_t peak = build.peak_bytes;
    std::vector<double> times;
    for (int i = 0; i < kRefreshes; ++i) {
      shop_.churn(kChanges);
      const Exited exited = refresh(project, "incremental");
      times.push_back(exited.seconds);
      peak = std::max(peak, exited.peak_bytes);
    }
    project.must_run({"verify"});

    const double speedup = out / median(times);
    const double build_ratio = build.seconds / out;
    const double megabytes = static_cast<double>(peak) / 1e6;
    const bool met = speedup >= workload.least_speedup && build_ratio <= workload.most_build_ratio &&
                     megabytes < kMostMegabytes;
    fmt::print("{:12} {:>6.2f} s {:>6.0f} ms {:>22} {:>6.2f} s {:>20} {:>5.0f} MB{}\n", workload.name, out,
               median(times) * 1000, fmt::format("{:.1f} (>= {})", speedup, workload.least_speedup),
               build.seconds, fmt::format("{:.2f} (<= {})", build_ratio, workload.most_build_ratio),
               megabytes, met ? "" : "  MISSED");
    std::fflush(stdout);
    return met;
  }

 private:
  // Leaves the server with no checkpoint to write during a measurement.
  void settle() { cluster_.client().run("admin", doc("fsync", 1)); }

  double best_out(const Workload& workload) {
    const bson::Owned pipeline = bson::ArrayBuilder()
                                     .add_all(bson::parse_value(workload.pipeline()))
                                     .add(doc("$out", "recomputed"))
                                     .finish();
    std::vector<double> times;
    for (int i = 0; i < kOuts; ++i) {
      const Stopwatch watch;
      database_.aggregate("orders", pipeline);
      times.push_back(watch.seconds());
    }
    return std::ranges::min(times);
  }

  static Exited refresh(const Project& project, std::string_view mode) {
    Exited exited = project.must_run({"refresh", "--json"});
    if (json_lines(exited).at(0)["mode"].as_string() != mode)
      throw Error(fmt::format("expected mode {}: {}", mode, exited.out));
    return exited;
  }

  Cluster cluster_;
  Database database_;
  Shop shop_;
};

bool run_bench(const Words& chosen) {
  const std::vector<Workload> workloads{
      {"few_groups", "'$region'", 6, 7},
      {"daily", "{ day: { $dateTrunc: { date: '$at', unit: 'day' } }, region: '$region' }", 8, 4},
      {"many_groups", "'$customer'", 12, 3},
  };
  Bench bench;
  bool met = true;
  for (const Workload& workload : workloads) {
    if (chosen.empty() || one_of(workload.name, chosen)) met = bench.measure(workload) && met;
  }
  return met;
}

}  // namespace
}  // namespace viewtide::harness

int main(int count, char** words) try {
  return viewtide::harness::run_bench({words + 1, words + count}) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench: %s\n", error.what());
  return 1;
}

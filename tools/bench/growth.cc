#include <fmt/core.h>

#include <filesystem>

#include "bench/bench.h"
#include "bson/builder.h"
#include "bson/shell_parser.h"

// How time and memory grow with the changes, the source and the number of views.
namespace viewtide::harness {
namespace {

struct Sized {
  double refresh_seconds;
  double build_seconds;
  double peak_megabytes;
  double state_bytes;
};

double bytes_under(const std::string& folder) {
  uintmax_t bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    bytes += entry.is_regular_file() ? entry.file_size() : 0;
  }
  return static_cast<double>(bytes);
}

Sized measure(Bench& bench, const std::string& name, const std::string& pipeline) {
  bench.settle();
  TimedView view(bench, name, pipeline);
  const double bytes = bytes_under(view.project().state_path());
  view.refresh("");
  bench.settle();
  for (int i = 0; i < kRounds; ++i) {
    bench.shop().churn(kChanges);
    view.time_refresh();
  }
  view.verify();
  return {view.take_refresh_seconds(), view.build_seconds(), view.peak_megabytes(), bytes};
}

}  // namespace

// Two views get the same changes. One is refreshed, and the other rescanned.
void churn(Bench& bench, Report& report) {
  const std::string pipeline = pipeline_by("'$customer'");
  const double out = bench.time_out(pipeline, 3);
  TimedView refreshed(bench, "refreshed", pipeline);
  const TimedView rescanned(bench, "rescanned", pipeline);
  fmt::print("\nchurn: $out {:.2f} s\n", out);
  const auto compare = [&](const std::string& changed) {
    const double refresh = refreshed.refresh("");
    const double rescan = rescanned.project().must_run({"rebuild", "rescanned"}).seconds;
    report.at_most(fmt::format("{}: {} {:.2f} s, times a rescan", changed, refreshed.last_mode(), refresh),
                   refresh / rescan, 2);
  };
  for (const int one_in : {10'000, 1000, 100, 30, 10, 3, 1}) {
    refreshed.refresh("");
    bench.database().update("orders",
                            bson::parse_value(fmt::format("{{ _id: {{ $mod: [{}, 0] }} }}", one_in)),
                            bson::parse_value("{ $inc: { amount: 1 } }"));
    bench.settle();
    compare(fmt::format("{:.2f}%", 100.0 / one_in));
  }

  // Each copied document is an entry in the oplog, which the server reads to find the few changes.
  constexpr int kCopies = 5;
  refreshed.refresh("");
  bench.shop().churn(kChanges);
  for (int i = 0; i < kCopies; ++i) bench.time_out("[{ $project: { _id: 1 } }]", 1);
  compare(fmt::format("0.10%, and {}M writes elsewhere", kCopies));
  refreshed.verify();
}

void memory(Bench& bench, Report& report) {
  constexpr int kViews = 20;
  fmt::print("\nmemory:\n");
  {
    TimedView view(bench, "one_group",
                   "[{ $group: { _id: null, total: { $sum: '$amount' }, largest: { $max: '$amount' }, notes: "
                   "{ $addToSet: '$note' } } }, { $set: { notes: { $size: '$notes' } } }]");
    bench.shop().churn(kChanges);
    view.time_refresh();
    report.at_most("one group of all orders, MB", view.peak_megabytes(), kMostMegabytes);
  }
  report.at_most("a group for each order, by its time, MB",
                 TimedView(bench, "by_time", pipeline_by("'$at'")).peak_megabytes(), kMostMegabytes);
  {
    // The throttle makes a rescan the slower way, so the backlog is applied.
    TimedView view(bench, "all_changed", pipeline_by("'$customer'"), "max_documents_per_second = 25_000");
    bench.database().update("orders", bson::doc(), bson::parse_value("{ $inc: { amount: 1 } }"));
    view.time_refresh();
    report.at_most("one update of all orders, as changes, MB", view.peak_megabytes(), kMostMegabytes);
  }
  std::string tables;
  for (int i = 0; i < kViews; ++i) {
    tables += Bench::view_table(fmt::format("one_of_many_{}", i),
                                pipeline_by(i % 2 == 0 ? "'$customer'" : "'$region'"));
  }
  const Project project;
  project.configure(bench.toml(tables));
  const Service service = project.serve();
  for (int i = 0; i < kRounds; ++i) {
    project.must_run({"wait", "--timeout", "30m"});
    bench.shop().churn(kChanges);
  }
  project.must_run({"wait", "--timeout", "30m"});
  report.at_most("20 views built and kept by one service, MB",
                 static_cast<double>(service.stop().peak_bytes) / 1e6, kMostMegabytes);
  project.must_run({"verify", "one_of_many_0", "one_of_many_1"});
}

void scale(Bench& bench, Report& report) {
  constexpr int kTimes = 10;
  fmt::print("\nscale: ");
  Bench larger(kTimes * kOrders);
  bench.shop().add_customers();
  larger.shop().add_customers();
  for (const auto& [name, pipeline] :
       {std::pair("sized_groups", pipeline_by("'$customer'")), std::pair("sized_join", pipeline_by_tier())}) {
    const Sized small = measure(bench, name, pipeline);
    const Sized large = measure(larger, name, pipeline);
    fmt::print("{}: refresh {:.3f} s and {:.3f} s, build {:.1f} s and {:.1f} s\n", name,
               small.refresh_seconds, large.refresh_seconds, small.build_seconds, large.build_seconds);
    report.at_most("refresh, times that of a tenth of the orders",
                   large.refresh_seconds / small.refresh_seconds, 1.5);
    report.at_most("build per order, times the same", large.build_seconds / small.build_seconds / kTimes,
                   1.5);
    report.at_most("peak memory, MB", large.peak_megabytes, kMostMegabytes);
    Report::show("local state per order, bytes", large.state_bytes / (kTimes * kOrders));
  }
}

}  // namespace viewtide::harness

#include "harness/tpch.h"

#include <fmt/core.h>

#include "bench/bench.h"

// TPC-H's queries as views: what a refresh has the server examine, against the query from scratch.
namespace viewtide::harness {
namespace {

constexpr int kTpchOrders = 15'000;

struct Cost {
  int64_t examined = 0;
  double seconds = 0;
};

Cost cost_of(const Tpch& data, const std::function<void()>& work) {
  Cost cost;
  cost.examined = data.examined_by([&] { cost.seconds = seconds_of(work); });
  return cost;
}

void measure_query(Bench& bench, const Tpch& data, const Tpch::Query& query, Report& report) {
  const Project project;
  project.configure(data.toml(bench.cluster().uri(), query));
  project.must_run({"refresh"});
  // This one reads past the build's own writes in the oplog.
  project.must_run({"refresh"});
  data.change();
  const Cost refresh = cost_of(data, [&] { project.must_run({"refresh"}); });
  const Cost scratch = cost_of(data, [&] { data.database().aggregate(query.source, query.pipeline); });
  project.must_run({"verify"});
  project.must_run({"drop", "v", "--delete-target"});
  data.undo();
  report.at_most(fmt::format("{} {:7} of {:7}, {:5.2f} s against {:5.2f} s", query.name, refresh.examined,
                             scratch.examined, refresh.seconds, scratch.seconds),
                 static_cast<double>(refresh.examined) / static_cast<double>(scratch.examined),
                 Tpch::kMostExamined);
}

}  // namespace

void tpch(Bench& bench, Report& report) {
  for (const Tpch::Layout layout : {Tpch::Layout::tables, Tpch::Layout::embedded}) {
    const Tpch data(bench.cluster().client(), layout, kTpchOrders);
    bench.settle();
    fmt::print("\ntpch, {}, {} orders: documents examined and time, of a refresh and of the query\n",
               Tpch::name_of(layout), kTpchOrders);
    for (const Tpch::Query& query : Tpch::queries(layout)) measure_query(bench, data, query, report);
  }
}

}  // namespace viewtide::harness

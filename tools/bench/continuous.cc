#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <thread>

#include "base/error.h"
#include "bench/bench.h"
#include "bson/builder.h"
#include "mongo/cursor.h"

namespace viewtide::harness {
namespace {

using bson::array;
using bson::doc;
using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr int kWritesPerSecond = 1000;
constexpr int kWrites = 20 * kWritesPerSecond;
constexpr int kWriters = 8;  // each waits for a majority, so one alone could not keep the rate
constexpr int kAboveAnyAmount = 1000;

// Each write is an order of another customer, and its amount becomes that customer's largest.
void write_share(const std::string& uri, int writer, Clock::time_point start,
                 std::vector<Clock::time_point>& acknowledged) {
  mongo::Client client{mongo::Uri(uri + "&appName=harness")};
  for (int i = writer; i < kWrites; i += kWriters) {
    std::this_thread::sleep_until(start + i * Clock::duration(1s) / kWritesPerSecond);
    const bson::Owned order = doc({{"_id", -1 - i},
                                   {"customer", i * 7919 % (kOrders / 10)},
                                   {"status", "paid"},
                                   {"amount", kAboveAnyAmount + i}});
    client.run_durably("shop", doc({{"insert", "orders"}, {"documents", array({order})}}));
    acknowledged[i] = Clock::now();
  }
}

// When each write's row arrives on a change stream of the target.
std::vector<Clock::time_point> watch_rows(mongo::Cursor& stream) {
  std::vector<Clock::time_point> seen(kWrites);
  const Stopwatch watch;
  for (int left = kWrites; left > 0;) {
    if (watch.elapsed() > 5min) throw Error("the rows of some writes never came");
    stream.fetch(doc("maxTimeMS", 100));
    for (const auto& [index, event] : stream.batch()) {
      seen.at(event["fullDocument"]["largest"].as_int64() - kAboveAnyAmount) = Clock::now();
      --left;
    }
  }
  return seen;
}

void measure_latency(Bench& bench, Report& report) {
  const bson::Owned events =
      array({doc("$changeStream", doc()), doc("$project", doc("fullDocument.largest", 1))});
  mongo::Cursor stream(bench.cluster().client(), "shop", mongo::aggregate_command({"shop", "live"}, events));
  std::vector<Clock::time_point> acknowledged(kWrites);
  const Clock::time_point start = Clock::now() + 100ms;
  std::vector<std::future<void>> writers(kWriters);
  for (int i = 0; i < kWriters; ++i) {
    writers[i] =
        std::async(std::launch::async, write_share, bench.cluster().uri(), i, start, std::ref(acknowledged));
  }
  const std::vector<Clock::time_point> seen = watch_rows(stream);
  for (auto& writer : writers) writer.get();

  std::vector<double> delays(kWrites);
  for (int i = 0; i < kWrites; ++i) {
    delays[i] = std::chrono::duration<double, std::milli>(seen[i] - acknowledged[i]).count();
  }
  std::ranges::sort(delays);

  report.at_least("writes a second",
                  kWrites / std::chrono::duration<double>(std::ranges::max(acknowledged) - start).count(),
                  0.99 * kWritesPerSecond);
  Report::show("from write to row, median, ms", delays[kWrites / 2]);
  report.at_most("from write to row, 99th percentile, ms", delays[kWrites * 99 / 100], 100);
}

void measure_keeping_up(Bench& bench, Report& report, const Project& project) {
  const Stopwatch watch;
  int writes = 0;
  for (; watch.elapsed() < 15s; ++writes) bench.shop().edit_one();
  const double seconds = watch.seconds();
  const double catching_up = project.must_run({"wait"}).seconds;
  Report::show("one client at full speed, writes a second", writes / seconds);
  report.at_most("catching up after it, % of its time", 100 * catching_up / seconds, 5);
}

void measure_idling(Report& report, const Service& service) {
  constexpr auto kIdleTime = 10s;
  const double before = service.process->cpu_seconds();
  std::this_thread::sleep_for(kIdleTime);
  report.at_most("idle, % of a core", 100 * (service.process->cpu_seconds() - before) / kIdleTime.count(), 1);
}

}  // namespace

void continuous(Bench& bench, Report& report) {
  TimedView view(bench, "live", pipeline_by("'$customer'"));
  const Service service = view.project().serve();
  bench.settle();
  fmt::print("\ncontinuous:\n");
  measure_idling(report, service);
  measure_latency(bench, report);
  measure_keeping_up(bench, report, view.project());
  service.stop();
  view.verify();
  bench.database().remove("orders", doc("_id", doc("$lt", 0)));
}

}  // namespace viewtide::harness

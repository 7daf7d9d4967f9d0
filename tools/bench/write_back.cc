#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "bench/bench.h"
#include "bson/shell_parser.h"

// Order totals on the customers' own documents, against running the $merge job again.
namespace viewtide::harness {
namespace {

// Updates one customer after another, as an application would, for as long as it lives.
class CustomerWrites {
 public:
  explicit CustomerWrites(const std::string& uri)
      : thread_([this, uri](const std::stop_token& stop) { run(uri, stop); }) {}

  void show(std::string_view when) {
    thread_ = {};
    std::ranges::sort(milliseconds_);
    Report::show(fmt::format("application's write {}, median, ms", when), median(milliseconds_));
    Report::show("  99th percentile, ms", milliseconds_.at(milliseconds_.size() * 99 / 100));
    Report::show("  slowest, ms", milliseconds_.back());
  }

 private:
  void run(const std::string& uri, const std::stop_token& stop) {
    constexpr int kCustomers = kOrders / 10;
    constexpr int kStride = 7919;
    mongo::Client client{mongo::Uri(uri)};
    const bson::Owned visit = bson::parse_value("{ $inc: { visits: 1 } }");
    for (int id = 0; !stop.stop_requested(); id = (id + kStride) % kCustomers) {
      const bson::Owned command =
          bson::doc({{"update", "accounts"},
                     {"updates", bson::array({bson::doc({{"q", bson::doc("_id", id)}, {"u", visit}})})}});
      const double seconds = seconds_of([&] { client.run_unconfirmed("shop", command); });
      if (id > 0) milliseconds_.push_back(1000 * seconds);  // the first has to connect
      std::this_thread::sleep_for(Duration(2));
    }
  }

  std::vector<double> milliseconds_;
  std::jthread thread_;
};

}  // namespace

void write_back(Bench& bench, Report& report) {
  const Database& shop = bench.database();
  const std::string& uri = bench.cluster().uri();
  shop.aggregate(
      "orders",
      bson::parse_value(fmt::format(
          "[{{ $limit: 1 }}, {{ $project: {{ id: {{ $range: [0, {}] }} }} }}, {{ $unwind: '$id' }}, "
          "{{ $replaceWith: {{ _id: '$id', name: {{ $concat: ['customer-', {{ $toString: '$id' }}] }} }} }}, "
          "{{ $out: 'accounts' }}]",
          kOrders / 10)));
  std::string pipeline = pipeline_by("'$customer'");
  pipeline.insert(pipeline.size() - 1, ", { $merge: { into: 'accounts', whenNotMatched: 'discard' } }");
  const auto run_job = [&] { shop.aggregate("orders", bson::parse_value(pipeline)); };
  bench.settle();

  fmt::print("\nwrite_back:\n");
  CustomerWrites when_idle(uri);
  std::this_thread::sleep_for(std::chrono::seconds(2));
  when_idle.show("alone");
  CustomerWrites in_build(uri);
  TimedView view(bench, "write_back", pipeline);
  in_build.show("in the build");
  view.refresh("");

  // The job finds all but the changed totals right, as it would from one night to the next.
  std::vector<double> jobs;
  for (int i = 0; i < kRounds; ++i) {
    bench.shop().churn(kChanges);
    view.time_refresh();
    if (i % 2 == 0) jobs.push_back(seconds_of(run_job));
    view.refresh("");
  }
  const double refresh = view.take_refresh_seconds();

  CustomerWrites in_refreshes(uri);
  for (int i = 0; i < 4 * kRounds; ++i) {
    bench.shop().churn(kChanges);
    view.time_refresh();
  }
  in_refreshes.show("in refreshes");
  view.verify();

  const double job = *std::ranges::min_element(jobs);
  fmt::print("  $merge job {:.2f} s, refresh {:.3f} s, beside the application {:.3f} s, build {:.2f} s\n",
             job, refresh, view.take_refresh_seconds(), view.build_seconds());
  report.at_least("refresh, times as fast as the $merge job", job / refresh, 25);
  report.at_most("peak memory, MB", view.peak_megabytes(), kMostMegabytes);
}

}  // namespace viewtide::harness

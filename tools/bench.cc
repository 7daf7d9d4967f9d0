// Measures Viewtide beside what it replaces, on one server in one run, and fails if a ratio misses its goal.
// docs/performance.md gives the method.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/shell_parser.h"
#include "harness/project.h"
#include "harness/server.h"
#include "harness/shop.h"
#include "mongo/cursor.h"

namespace viewtide::harness {
namespace {

using bson::doc;

constexpr int kOrders = 1'000'000;
constexpr int kChanges = kOrders / 1000;
constexpr int kRounds = 5;
constexpr int kOuts = 3;
constexpr double kMostMegabytes = 512;
constexpr std::string_view kByCustomer = "'$customer'";
// Stamps are a second apart, so any lookback would add orders to the changes that the stream is given.
constexpr std::string_view kByWatermark = "[sources.orders]\nwatermark = 'updated_at'\nlookback = '0s'\n";

std::string pipeline_by(std::string_view key) {
  return fmt::format(
      "[{{ $match: {{ status: 'paid' }} }}, {{ $group: {{ _id: {}, total: {{ $sum: '$amount' }}, "
      "orders: {{ $sum: 1 }}, largest: {{ $max: '$amount' }} }} }}]",
      key);
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double seconds_of(const std::function<void()>& work) {
  const Stopwatch watch;
  work();
  return watch.seconds();
}

// A view whose refreshes are timed as whole processes.
class TimedView {
 public:
  TimedView(const Cluster& cluster, const std::string& name, std::string_view key,
            std::string_view settings = "")
      : toml_(fmt::format(
            "uri = '{}'\ndatabase = 'shop'\n[views.{}]\nsource = 'orders'\npipeline = '''{}'''\n{}",
            cluster.uri(), name, pipeline_by(key), settings)) {
    project_.configure(toml_);
    build_seconds_ = refresh("build");
  }

  void add_settings(std::string_view settings) const { project_.configure(toml_ + std::string(settings)); }
  void time_refresh() { times_.push_back(refresh("incremental")); }
  void verify() const { project_.must_run({"verify"}); }

  double build_seconds() const { return build_seconds_; }
  double refresh_seconds() const { return median(times_); }
  double peak_megabytes() const { return static_cast<double>(peak_bytes_) / 1e6; }

  double refresh(std::string_view mode) {
    const Exited exited = project_.must_run({"refresh", "--json"});
    if (!mode.empty() && json_lines(exited).at(0)["mode"].as_string() != mode) {
      throw Error(fmt::format("expected mode {}: {}", mode, exited.out));
    }
    peak_bytes_ = std::max(peak_bytes_, exited.peak_bytes);
    return exited.seconds;
  }

 private:
  Project project_;
  std::string toml_;
  double build_seconds_ = 0;
  std::vector<double> times_;
  int64_t peak_bytes_ = 0;
};

class Bench {
 public:
  Bench()
      : cluster_({.flags = {"--wiredTigerCacheSizeGB", "4"}}),
        database_(cluster_.client(), "shop"),
        shop_(database_, kOrders) {
    const bson::Owned build = cluster_.client().run("admin", doc("buildInfo", 1));
    if (build["debug"].is_truthy()) {
      throw Error("this mongod is a debug build, so its times mean nothing; set $VIEWTIDE_MONGOD to another");
    }
    fmt::print("MongoDB {}, {} orders, {} changes per refresh\n", build["version"].as_string(), kOrders,
               kChanges);
  }

  bool all_met() const { return all_met_; }

  void against_out(const std::string& name, std::string_view key, double least_speedup,
                   double most_build_ratio) {
    settle();
    const bson::Owned out = bson::ArrayBuilder()
                                .add_all(bson::parse_value(pipeline_by(key)))
                                .add(doc("$out", "recomputed"))
                                .finish();
    double out_seconds = std::numeric_limits<double>::max();
    for (int i = 0; i < kOuts; ++i) {
      out_seconds = std::min(out_seconds, seconds_of([&] { database_.aggregate("orders", out); }));
    }
    TimedView view(cluster_, name, key);
    settle();
    for (int i = 0; i < kRounds; ++i) {
      shop_.churn(kChanges);
      view.time_refresh();
    }
    view.verify();
    fmt::print("\n{}: $out {:.2f} s, refresh {:.3f} s, build {:.2f} s\n", name, out_seconds,
               view.refresh_seconds(), view.build_seconds());
    report("refresh, times as fast as $out", out_seconds / view.refresh_seconds(), ">=", least_speedup);
    report("build, times $out", view.build_seconds() / out_seconds, "<=", most_build_ratio);
    report("peak memory, MB", view.peak_megabytes(), "<=", kMostMegabytes);
  }

  // Each round's changes are the same for both views. The watermark gets the deletes by tombstone.
  void watermark_against_stream() {
    database_.run(bson::parse_value(
        "{ createIndexes: 'orders', indexes: [{ key: { updated_at: 1 }, name: 'updated_at' }] }"));
    database_.run(bson::parse_value("{ createIndexes: 'gone', indexes: [{ key: { at: 1 }, name: 'at' }] }"));
    TimedView stream(cluster_, "by_stream", kByCustomer);
    TimedView watermark(
        cluster_, "by_watermark", kByCustomer,
        std::string(kByWatermark) + "tombstones = { collection = 'gone', id = 'order', watermark = 'at' }\n");
    stream.refresh("");
    settle();
    for (int i = 0; i < kRounds; ++i) {
      shop_.churn(kChanges);
      (i % 2 == 0 ? stream : watermark).time_refresh();
      (i % 2 == 0 ? watermark : stream).time_refresh();
    }
    watermark.verify();
    fmt::print("\nwatermark: by stream {:.3f} s, by watermark {:.3f} s\n", stream.refresh_seconds(),
               watermark.refresh_seconds());
    report("by watermark, times by stream", watermark.refresh_seconds() / stream.refresh_seconds(), "<=", 1);
    sweep_against_scan(watermark);
  }

  void bucket_against_merge() {
    database_.run(bson::parse_value(
        "{ createIndexes: 'orders', indexes: [{ key: { customer: 1 }, name: 'customer' }] }"));
    database_.run(
        bson::parse_value("{ collMod: 'orders', changeStreamPreAndPostImages: { enabled: true } }"));
    const bson::Owned stages = bson::parse_value(pipeline_by(kByCustomer));
    database_.aggregate("orders", bson::ArrayBuilder().add_all(stages).add(doc("$out", "by_hand")).finish());
    TimedView bucket(cluster_, "by_bucket", kByCustomer, "strategy = 'bucket'");
    bucket.refresh("");
    settle();
    std::vector<double> by_hand;
    for (int i = 0; i < kRounds; ++i) {
      const Shop::Churn churn = shop_.churn(kChanges);
      if (i % 2 == 0) bucket.time_refresh();
      by_hand.push_back(seconds_of([&] { merge_by_hand(stages, churn); }));
      if (i % 2 != 0) bucket.time_refresh();
    }
    bucket.verify();
    fmt::print("\nbucket: hand-written $merge {:.3f} s, refresh {:.3f} s\n", median(by_hand),
               bucket.refresh_seconds());
    report("refresh, times the hand-written $merge", bucket.refresh_seconds() / median(by_hand), "<=", 1.5);
  }

 private:
  void sweep_against_scan(TimedView& view) {
    view.add_settings("sweep = 'always'");
    const bson::Owned scan =
        bson::parse_value("{ find: 'orders', projection: { _id: 1 }, hint: { _id: 1 } }");
    std::vector<double> scans;
    std::vector<double> sweeps;
    for (int i = 0; i < kRounds; ++i) {
      scans.push_back(seconds_of(
          [&] { mongo::Cursor(cluster_.client(), "shop", scan).for_each([](bson::Value /*id*/) {}); }));
      database_.remove("orders", doc("_id", shop_.take_one()));
      sweeps.push_back(view.refresh("incremental"));
    }
    view.verify();
    fmt::print("\nsweep: covered scan {:.3f} s, refresh with a sweep {:.3f} s\n", median(scans),
               median(sweeps));
    report("sweep, times the covered scan", median(sweeps) / median(scans), "<=", 2);
  }

  // The script is told which buckets were touched, has its connection open, and deletes no emptied bucket.
  void merge_by_hand(bson::Value stages, const Shop::Churn& churn) {
    bson::ArrayBuilder pipeline;
    pipeline.add(doc("$match", doc("customer", doc("$in", bson::array_of(churn.customers))))).add_all(stages);
    pipeline.add(doc("$merge", doc({{"into", "by_hand"}, {"whenMatched", "replace"}})));
    cluster_.client().run_durably("shop", mongo::aggregate_command({"shop", "orders"}, pipeline.finish()));
  }

  // Leaves the server with no checkpoint to write during a measurement.
  void settle() { cluster_.client().run("admin", doc("fsync", 1)); }

  void report(std::string_view what, double value, std::string_view relation, double goal) {
    const bool met = relation == ">=" ? value >= goal : value <= goal;
    all_met_ = all_met_ && met;
    fmt::print("  {:40} {:7.2f}   goal {} {}{}\n", what, value, relation, goal, met ? "" : "   MISSED");
    std::fflush(stdout);
  }

  Cluster cluster_;
  Database database_;
  Shop shop_;
  bool all_met_ = true;
};

bool run_bench(const Words& chosen) {
  const auto wanted = [&](std::string_view name) { return chosen.empty() || one_of(name, chosen); };
  for (const std::string& name : chosen) {
    if (one_of(name, {"few_groups", "daily", "many_groups", "watermark", "bucket"})) continue;
    throw Error("there is no part called " + name +
                "; choose from few_groups, daily, many_groups, watermark and bucket");
  }
  Bench bench;
  if (wanted("few_groups")) bench.against_out("few_groups", "'$region'", 6, 7);
  if (wanted("daily")) {
    bench.against_out("daily", "{ day: { $dateTrunc: { date: '$at', unit: 'day' } }, region: '$region' }", 8,
                      4);
  }
  if (wanted("many_groups")) bench.against_out("many_groups", kByCustomer, 12, 3);
  if (wanted("watermark")) bench.watermark_against_stream();
  if (wanted("bucket")) bench.bucket_against_merge();
  return bench.all_met();
}

}  // namespace
}  // namespace viewtide::harness

int main(int count, char** words) try {
  return viewtide::harness::run_bench({words + 1, words + count}) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench: %s\n", error.what());
  return 1;
}

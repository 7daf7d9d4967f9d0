#include "bench/bench.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "bson/builder.h"
#include "bson/shell_parser.h"

namespace viewtide::harness {

using bson::doc;

std::string pipeline_by(std::string_view key, std::string_view joins) {
  return fmt::format(
      "[{{ $match: {{ status: 'paid' }} }}, {}{{ $group: {{ _id: {}, total: {{ $sum: '$amount' }}, "
      "orders: {{ $sum: 1 }}, largest: {{ $max: '$amount' }} }} }}]",
      joins, key);
}

std::string pipeline_by_tier() {
  return pipeline_by("'$buyer.tier'",
                     "{ $lookup: { from: 'customers', localField: 'customer', foreignField: '_id', as: "
                     "'buyer' } }, { $unwind: '$buyer' }, ");
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

double seconds_of(const std::function<void()>& work) {
  const Stopwatch watch;
  work();
  return watch.seconds();
}

Bench::Bench(int orders, Shop::Names names)
    : cluster_({.flags = {"--wiredTigerCacheSizeGB", orders > kOrders ? "8" : "4"}}),
      database_(cluster_.client(), "shop"),
      shop_(database_, orders, 1, names) {
  const bson::Owned build = cluster_.client().run("admin", doc("buildInfo", 1));
  if (build["debug"].is_truthy()) {
    throw Error("this mongod is a debug build, so its times mean nothing; set $VIEWTIDE_MONGOD to another");
  }
  fmt::print("MongoDB {}, {} orders, {} changes per refresh\n", build["version"].as_string(), orders,
             kChanges);
}

std::string Bench::view_table(const std::string& name, std::string_view pipeline) {
  return fmt::format("[views.{}]\nsource = 'orders'\npipeline = \"{}\"\n", name, pipeline);
}

std::string Bench::toml(std::string_view tables) const {
  return fmt::format("uri = '{}'\ndatabase = 'shop'\n{}", cluster_.uri(), tables);
}

void Bench::create_index(const std::string& collection, std::string_view key) const {
  database_.run(doc({{"createIndexes", collection},
                     {"indexes", bson::array({doc({{"key", bson::parse_value(key)}, {"name", key}})})}}));
}

double Bench::time_out(std::string_view pipeline, int runs, std::string_view options) {
  const bson::Owned out =
      bson::ArrayBuilder().add_all(bson::parse_value(pipeline)).add(doc("$out", "recomputed")).finish();
  double best = std::numeric_limits<double>::max();
  settle();
  for (int i = 0; i < runs; ++i) {
    best =
        std::min(best, seconds_of([&] { database_.aggregate("orders", out, bson::parse_value(options)); }));
  }
  settle();
  return best;
}

void Bench::settle() { cluster_.client().run("admin", doc("fsync", 1)); }

TimedView::TimedView(const Bench& bench, const std::string& name, std::string_view pipeline,
                     std::string_view settings, std::optional<Date> now)
    : name_(name), toml_(bench.toml(Bench::view_table(name, pipeline)) += settings) {
  project_.configure(toml_);
  if (now) set_now(*now);
  build_seconds_ = refresh("build");
}

TimedView::~TimedView() {
  try {
    project_.run({"drop", name_, "--delete-target"});
  } catch (const std::exception&) {  // the server is thrown away at the end
  }
}

double TimedView::refresh(std::string_view mode) {
  const Exited exited = project_.must_run({"refresh", "--json"});
  last_mode_ = json_lines(exited).at(0)["mode"].as_string();
  if (!mode.empty() && last_mode_ != mode) throw Error(fmt::format("expected mode {}: {}", mode, exited.out));
  peak_bytes_ = std::max(peak_bytes_, exited.peak_bytes);
  return exited.seconds;
}

double TimedView::take_refresh_seconds() { return median(std::exchange(times_, {})); }

void Report::show(std::string_view what, double value) {
  fmt::print("  {:48} {:8.2f}\n", what, value);
  std::fflush(stdout);
}

void Report::check(std::string_view what, double value, std::string_view relation, double goal, bool met) {
  all_met_ = all_met_ && met;
  fmt::print("  {:48} {:8.2f}   goal {} {}{}\n", what, value, relation, goal, met ? "" : "   MISSED");
  std::fflush(stdout);
}

}  // namespace viewtide::harness

// Shows the main job against a throwaway replica set.

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "bson/shell_parser.h"
#include "harness/project.h"
#include "harness/server.h"
#include "harness/shop.h"

namespace viewtide::harness {
namespace {

using bson::parse_value;

constexpr int kOrders = 300'000;

constexpr std::string_view kByRegion = R"([
  { $match: { status: 'paid' } },
  { $group: { _id: '$region', total: { $sum: '$amount' }, orders: { $sum: 1 }, largest: { $max: '$amount' } } },
  { $set: { total: { $round: ['$total', 2] } } },
])";

constexpr std::string_view kBySku = R"([
  { $unwind: '$items' },
  { $group: { _id: '$items.sku', units: { $sum: '$items.quantity' } } },
])";

void heading(std::string_view text) {
  fmt::print("\n== {}\n", text);
  std::fflush(stdout);
}

Exited show(const Project& project, const Words& arguments) {
  Exited exited = project.must_run(arguments);
  fmt::print("$ viewtide {}\n{}", join(arguments, " "), exited.out);
  return exited;
}

void show_changed_rows(const std::vector<bson::Owned>& before, const std::vector<bson::Owned>& after) {
  std::map<std::string, std::string> changes;
  for (const bson::Owned& row : before) {
    if (!one_of(row, after)) changes[bson::to_text(row["_id"])] += fmt::format("- {}\n", bson::to_text(row));
  }
  for (const bson::Owned& row : after) {
    if (!one_of(row, before)) changes[bson::to_text(row["_id"])] += fmt::format("+ {}\n", bson::to_text(row));
  }
  for (const auto& [id, lines] : changes) fmt::print("{}", lines);
}

void change_orders(const Database& shop) {
  fmt::print("insert  an order in a new region, 'atlantis'\n");
  shop.insert("orders", parse_value("[{ _id: 'new', region: 'atlantis', status: 'paid', amount: 42.5, items: "
                                    "[{ sku: 'sku-0001', quantity: 3 }] }]"));
  const auto pick = [&](std::string_view region, int direction) {
    return shop
        .aggregate("orders", parse_value(fmt::format("[{{ $match: {{ status: 'paid', region: '{}' }} }}, {{ "
                                                     "$sort: {{ amount: {} }} }}, {{ $limit: 1 }}]",
                                                     region, direction)))
        .at(0);
  };
  const bson::Owned moved = pick("region-01", 1);
  fmt::print("move    order {} ({}) from region-01 to region-02\n", moved["_id"].as_int64(),
             moved["amount"].as_double());
  shop.update("orders", bson::doc("_id", moved["_id"]), parse_value("{ $set: { region: 'region-02' } }"));
  const bson::Owned deleted = pick("region-03", -1);
  fmt::print("delete  order {} ({}), the largest of region-03\n", deleted["_id"].as_int64(),
             deleted["amount"].as_double());
  shop.remove("orders", bson::doc("_id", deleted["_id"]));
}

double time_out(const Database& shop, std::string_view pipeline) {
  const Stopwatch watch;
  shop.aggregate(
      "orders",
      bson::ArrayBuilder().add_all(parse_value(pipeline)).add(bson::doc("$out", "recomputed")).finish());
  return watch.seconds();
}

void run_demo() {
  heading(fmt::format("Starting a throwaway replica set and generating {} orders", kOrders));
  Cluster cluster({});
  const Database shop(cluster.client(), "shop");
  const Shop orders(shop, kOrders);

  heading("viewtide.toml");
  const Project project;
  const std::string toml = fmt::format(
      "uri = \"{}\"\ndatabase = \"shop\"\n\n[views.sales_by_region]\nsource = \"orders\"\npipeline = "
      "'''{}'''\n\n"
      "[views.units_by_sku]\nsource = \"orders\"\npipeline = '''{}'''\n",
      cluster.uri(), kByRegion, kBySku);
  project.configure(toml);
  fmt::print("{}", toml);

  heading("Building the views");
  show(project, {"explain", "sales_by_region"});
  show(project, {"refresh"});
  const auto before = shop.find("sales_by_region");

  heading("Changing orders");
  change_orders(shop);

  heading("Refreshing");
  const double refresh_seconds = show(project, {"refresh"}).seconds;
  fmt::print("\nChanged rows of sales_by_region:\n");
  show_changed_rows(before, shop.find("sales_by_region"));
  const double out_seconds = time_out(shop, kByRegion) + time_out(shop, kBySku);
  fmt::print(
      "\nviewtide refresh  {:.3f} s (the whole process)\nfull $out         {:.3f} s ({:.0f} times as long)\n",
      refresh_seconds, out_seconds, out_seconds / refresh_seconds);

  heading("Checking against the pipelines run from scratch");
  show(project, {"verify"});
  show(project, {"status"});
}

constexpr std::string_view kLiveViews = R"toml(
[views.sales_by_tier]
source = "orders"
pipeline = """[
  { $match: { status: 'paid' } },
  { $lookup: { from: 'customers', localField: 'customer', foreignField: '_id', as: 'buyer' } },
  { $group: { _id: { $first: '$buyer.tier' }, total: { $sum: '$amount' } } },
]"""


[views.best_regions]
source = "sales_by_region"
pipeline = "[{ $sort: { total: -1 } }, { $limit: 3 }]"
refresh = "10s"
)toml";

// Ends on SIGINT or SIGTERM, and stops what it started.
void run_live() {
  constexpr int kLiveOrders = 50'000;
  static volatile std::sig_atomic_t stopping = 0;
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, [](int /*number*/) { stopping = 1; });
  heading(fmt::format("Starting a throwaway replica set and generating {} orders", kLiveOrders));
  Cluster cluster({});
  const Database database(cluster.client(), "shop");
  Shop shop(database, kLiveOrders);
  shop.add_customers();
  const Project project;
  project.configure(
      fmt::format("uri = \"{}\"\ndatabase = \"shop\"\n[views.sales_by_region]\nsource = \"orders\"\npipeline "
                  "= '''{}'''\n{}",
                  cluster.uri(), kByRegion, kLiveViews));
  const Service service = project.serve();
  heading(fmt::format("The status page is at {}\nOrders and customers keep changing. Press Ctrl-C to end.",
                      service.url));
  try {
    for (int tick = 0; stopping == 0; ++tick) {
      shop.churn(20 + std::abs(tick % 200 - 100) / 4);
      shop.churn_customers(1);
      std::this_thread::sleep_for(Duration(100));
    }
  } catch (const Error&) {
    if (stopping == 0) throw;  // Ctrl-C reaches the server too
  }
}

}  // namespace

}  // namespace viewtide::harness

int main(int count, char** words) try {
  if (count > 2 || (count == 2 && std::string_view(words[1]) != "--live")) {
    throw viewtide::Error("the only option is --live");
  }
  count == 2 ? viewtide::harness::run_live() : viewtide::harness::run_demo();
} catch (const std::exception& error) {
  std::fprintf(stderr, "demo: %s\n", error.what());
  return 1;
}

// What one change costs in each kind of stage, at two sizes.

#include <fmt/format.h>

#include <array>

#include "bench/bench.h"
#include "bson/shell_parser.h"

namespace viewtide::harness {
namespace {

struct StageTrial {
  std::string_view name;
  std::string_view pipeline;
  bool is_cliff = false;  // as docs/stages.md has it
};

constexpr auto kStageTrials = std::to_array<StageTrial>({
    {"row_wise", "[{ $unwind: '$items' }, { $project: { _id: 0, order: '$_id', items: 1 } }]"},
    {"redact",
     "[{ $project: { amount: 1 } }, { $redact: { $cond: [{ $gt: ['$amount', 0] }, '$$KEEP', '$$PRUNE'] } }]"},
    {"group",
     "[{ $group: { _id: '$region', sum: { $sum: '$amount' }, top: { $maxN: { n: 3, input: '$amount' } } } "
     "}]"},
    {"distinct",
     "[{ $group: { _id: '$region', buyers: { $addToSet: '$customer' } } }, { $set: { buyers: { $size: "
     "'$buyers' } } }]"},
    {"limit", "[{ $project: { at: 1 } }, { $sort: { at: -1 } }, { $limit: 10 }]"},
    {"skip", "[{ $project: { at: 1 } }, { $sort: { at: -1 } }, { $skip: 10 }]"},
    {"join_pairs",
     "[{ $group: { _id: '$region' } }, { $lookup: { from: 'orders', localField: '_id', foreignField: "
     "'region', as: 'o' } }, { $unwind: '$o' }, { $project: { _id: '$o._id', amount: '$o.amount' } }]"},
    {"join_summary",
     "[{ $group: { _id: '$region' } }, { $lookup: { from: 'orders', localField: '_id', foreignField: "
     "'region', as: 'o' } }, { $set: { o: { $avg: '$o.amount' } } }]"},
    {"join_latest",
     "[{ $group: { _id: '$region' } }, { $lookup: { from: 'orders', localField: '_id', foreignField: "
     "'region', as: 'o', pipeline: [{ $sort: { at: -1 } }, { $limit: 1 }, { $project: { at: 1 } }] } }]"},
    {"join_arrays",
     "[{ $project: { customer: 1 } }, { $lookup: { from: 'customers', localField: 'customer', foreignField: "
     "'_id', as: 'c' } }]"},
    {"join_range",
     "[{ $project: { customer: 1 } }, { $lookup: { from: 'customers', let: { c: '$customer' }, as: 'c', "
     "pipeline: [{ $match: { $expr: { $and: [{ $gte: ['$_id', '$$c'] }, { $lte: ['$_id', { $add: ['$$c', 1] "
     "}] }] } } }] } }]"},
    {"graph",
     "[{ $project: { customer: 1 } }, { $graphLookup: { from: 'customers', startWith: '$customer', "
     "connectFromField: 'name', connectToField: '_id', as: 'c' } }]"},
    {"union", "[{ $unionWith: 'customers' }, { $group: { _id: '$tier', rows: { $sum: 1 } } }]"},
    {"moving_window",
     "[{ $project: { at: 1, amount: 1 } }, { $setWindowFields: { sortBy: { at: 1 }, output: { mean: { $avg: "
     "'$amount', window: { documents: [-9, 0] } } } } }]"},
    {"running_window",
     "[{ $project: { at: 1, amount: 1 } }, { $setWindowFields: { sortBy: { at: 1 }, output: { sum: { $sum: "
     "'$amount', window: { documents: ['unbounded', 'current'] } } } } }]"},
    {"facet", "[{ $facet: { all: [{ $count: 'orders' }], regions: [{ $sortByCount: '$region' }] } }]"},
    {"rank",
     "[{ $project: { at: 1, region: 1 } }, { $setWindowFields: { partitionBy: '$region', sortBy: { at: 1 }, "
     "output: { rank: { $rank: {} } } } }]",
     true},
    {"merged_group", "[{ $group: { _id: null, last: { $mergeObjects: { amount: '$amount' } } } }]", true},
    {"densify",
     "[{ $project: { at: 1, region: 1 } }, { $densify: { field: 'at', partitionByFields: ['region'], range: "
     "{ step: 1, unit: 'week', bounds: 'partition' } } }]",
     true},
    {"bucket_auto",
     "[{ $group: { _id: '$customer', most: { $max: '$amount' } } }, { $bucketAuto: { groupBy: '$most', "
     "buckets: 5 } }]",
     true},
    {"above_average",
     "[{ $project: { amount: 1 } }, { $lookup: { from: 'orders', as: 'all', pipeline: [{ $group: { _id: "
     "null, mean: { $avg: '$amount' } } }] } }, { $match: { $expr: { $gt: ['$amount', { $first: '$all.mean' "
     "}] } } }, { $count: 'orders' }]",
     true},
});

// Each round appends an order, and changes one customer.
double seconds_per_change(Bench& bench, const StageTrial& trial) {
  const Database& database = bench.database();
  TimedView view(bench, std::string(trial.name), trial.pipeline);
  for (int i = 0; i < kRounds; ++i) {
    const bson::Owned last =
        database.aggregate("orders", bson::parse_value("[{ $sort: { _id: -1 } }, { $limit: 1 }]")).at(0);
    const bson::Owned next = bson::with(last, "_id", static_cast<int32_t>(last["_id"].as_int64() + 1));
    database.insert("orders",
                    bson::array({bson::with(next, "at", last["at"].as_date() + std::chrono::seconds(30))}));
    database.update("customers", bson::doc("_id", 1), bson::parse_value("{ $inc: { tier: 1 } }"));
    view.time_refresh();
  }
  view.verify();
  return view.take_refresh_seconds();
}

// Takes the oldest orders away and adds new ones, which leaves erased keys where each refresh starts to read.
void measure_queue(Bench& bench, Report& report) {
  constexpr int kBatch = 1000;
  constexpr int kQueueRounds = 300;
  constexpr int kMeasured = 30;
  const Database& database = bench.database();
  TimedView view(bench, "queue", "[{ $project: { _id: 1 } }, { $sort: { _id: 1 } }, { $limit: 10 }]");
  auto next = static_cast<int32_t>(database.find("orders").back()["_id"].as_int64() + 1);
  std::vector<double> times;
  for (int round = 1; round <= kQueueRounds; ++round) {
    bson::ArrayBuilder orders;
    for (int i = 0; i < kBatch; ++i) orders.add(bson::doc("_id", next++));
    database.insert("orders", orders.finish());
    database.remove("orders", bson::doc("_id", bson::doc("$lt", round * kBatch)));
    times.push_back(view.refresh(""));
  }
  view.verify();
  report.at_most(
      "queue: the last refreshes, times the first",
      median({times.end() - kMeasured, times.end()}) / median({times.begin(), times.begin() + kMeasured}),
      1.5);
}

}  // namespace

void stages(Bench& /*bench*/, Report& report) {
  constexpr int kFewOrders = 20'000;
  Bench small(kFewOrders);
  Bench large(10 * kFewOrders);
  small.shop().add_customers();
  large.shop().add_customers();
  fmt::print("\nstages: one change among ten times the orders, times as long\n");
  for (const StageTrial& trial : kStageTrials) {
    const double before = seconds_per_change(small, trial);
    const double after = seconds_per_change(large, trial);
    const std::string what = fmt::format("{} ({:.3f} s, {:.3f} s)", trial.name, before, after);
    trial.is_cliff ? Report::show(what, after / before) : report.at_most(what, after / before, 2);
  }
  measure_queue(large, report);
}

}  // namespace viewtide::harness

#include <fmt/core.h>

#include <map>

#include "bench/bench.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "bson/shell_parser.h"
#include "harness/feed_replica.h"
#include "mongo/cursor.h"

// Views against $out, a hand-written $merge and the server's floor.
namespace viewtide::harness {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;

Owned matching_ids(const std::vector<int>& ids) {
  return doc("$match", doc("_id", doc("$in", bson::array_of(ids))));
}

// What else could apply one round of changes to a view of groups. Both work on the collection that $out has
// left.
class Rivals {
 public:
  using Filter = std::function<Owned(const std::vector<Owned>& keys)>;

  Rivals(Bench& bench, std::string_view pipeline)
      : bench_(bench), database_(bench.database()), stages_(bson::parse_value(pipeline)) {}

  void churn() {
    touched_.clear();
    start_ = database_.run(doc("ping", 1))["operationTime"].as_timestamp().next();
    ids_ = bench_.shop().churn(kChanges, [&](const std::vector<int>& ids) {
      for (const Owned& row : database_.aggregate("orders", led_by(matching_ids(ids)).finish())) {
        touched_[bson::ordered_key(row["_id"])] = row;
      }
    });
  }

  // The script is told which groups were touched, has its connection open, and deletes no emptied group.
  double merge_by_hand(const Filter& members_of) {
    std::vector<Owned> keys;
    keys.reserve(touched_.size());

    for (const auto& [order, row] : touched_) keys.emplace_back(row["_id"]);
    const Owned pipeline = led_by(doc("$match", members_of(keys)))
                               .add(doc("$merge", doc({{"into", "recomputed"}, {"whenMatched", "replace"}})))
                               .finish();
    return seconds_of([&] {
      database_.client().run_durably("shop", mongo::aggregate_command({"shop", "orders"}, pipeline));
    });
  }

  // Only what the server must do: hand over the changed keys, read those documents, and write the touched
  // rows.
  double floor() {
    const Owned stream = array(
        {doc("$changeStream", doc("startAtOperationTime", start_)), doc("$project", doc("documentKey", 1))});
    bson::ArrayBuilder updates;
    for (const auto& [order, row] : touched_) {
      updates.add(doc({{"q", doc("_id", row["_id"])}, {"u", row}, {"upsert", true}}));
    }
    const Owned write = doc({{"update", "recomputed"}, {"updates", updates.finish()}});
    return seconds_of([&] {
      const mongo::Cursor keys(
          database_.client(), "shop",
          mongo::aggregate_command({"shop", "orders"}, stream, doc("cursor", doc("batchSize", kChanges))));
      database_.aggregate("orders", led_by(matching_ids(ids_)).finish());
      mongo::Transaction transaction(database_.client());
      transaction.run("shop", write);
      transaction.commit();
    });
  }

 private:
  bson::ArrayBuilder led_by(const Owned& first) const {
    return bson::ArrayBuilder().add(first).add_all(stages_);
  }

  Bench& bench_;
  const Database& database_;
  Owned stages_;
  bson::Timestamp start_;
  std::vector<int> ids_;
  std::map<std::string, Owned> touched_;
};

struct Trial {
  std::string name;
  std::string pipeline;
  double least_speedup;
  double most_build_ratio;
  std::string_view index;  // for the hand-written script alone
  Rivals::Filter members_of;
  int outs = kOuts;
};

// `more` gets the view and the time of $out.
void against_out(Bench& bench, Report& report, const Trial& trial,
                 const std::function<void(TimedView&, double)>& more = {}) {
  const double out = bench.time_out(trial.pipeline, trial.outs);
  TimedView view(bench, trial.name, trial.pipeline);
  Rivals rivals(bench, trial.pipeline);
  std::vector<double> floors;
  bench.settle();
  for (int i = 0; i < kRounds; ++i) {
    rivals.churn();
    view.time_refresh();
    floors.push_back(rivals.floor());
  }
  const double refresh = view.take_refresh_seconds();
  fmt::print("\n{}: $out {:.2f} s, refresh {:.3f} s, build {:.2f} s\n", trial.name, out, refresh,
             view.build_seconds());
  report.at_least("refresh, times as fast as $out", out / refresh, trial.least_speedup);
  if (more) more(view, out);
  report.at_most("build, times $out", view.build_seconds() / out, trial.most_build_ratio);
  report.at_most("peak memory, MB", view.peak_megabytes(), kMostMegabytes);
  view.verify();

  if (!trial.index.empty()) bench.create_index("orders", trial.index);
  Report::show("hand-written $merge, times as fast as $out", out / rivals.merge_by_hand(trial.members_of));
  Report::show("the server's floor, times as fast as $out", out / median(floors));
  if (!trial.index.empty()) bench.database().run(doc({{"dropIndexes", "orders"}, {"index", trial.index}}));
}

Rivals::Filter any_of(std::string field) {
  return [field = std::move(field)](const std::vector<Owned>& keys) {
    return doc(field, doc("$in", bson::array_of(keys)));
  };
}

// Every group is touched, so no index can help.
Owned everything(const std::vector<Owned>& /*keys*/) { return doc(); }

Owned days_of_regions(const std::vector<Owned>& keys) {
  bson::ArrayBuilder ranges;
  for (const Owned& key : keys) {
    ranges.add(
        doc({{"region", key["region"]},
             {"at", doc({{"$gte", key["day"]}, {"$lt", key["day"].as_date() + std::chrono::hours(24)}})}}));
  }
  return doc("$or", ranges.finish());
}

}  // namespace

void few_groups(Bench& bench, Report& report) {
  against_out(bench, report, {"few_groups", pipeline_by("'$region'"), 20, 2, "", everything});
}

void daily(Bench& bench, Report& report) {
  against_out(
      bench, report,
      {"daily", pipeline_by("{ day: { $dateTrunc: { date: '$at', unit: 'day' } }, region: '$region' }"), 25,
       1.4, "{ region: 1, at: 1 }", days_of_regions});
}

void many_groups(Bench& bench, Report& report) {
  against_out(bench, report,
              {"many_groups", pipeline_by("'$customer'"), 38, 1.2, "{ customer: 1 }", any_of("customer")});
}

void joined(Bench& bench, Report& report) {
  bench.shop().add_customers();
  const std::string pipeline = pipeline_by_tier();
  against_out(
      bench, report, {"join", pipeline, 400, 0.35, "", everything, 1}, [&](TimedView& view, double out) {
        for (int i = 0; i < kRounds; ++i) {
          bench.shop().churn_customers(kChanges / 10);
          view.time_refresh();
        }
        report.at_least("the same at 0.1% churn of customers", out / view.take_refresh_seconds(), 150);
      });
}

void window(Bench& bench, Report& report) {
  const std::string pipeline =
      "[{ $match: { status: 'paid' } }, { $project: { customer: 1, at: 1, amount: 1 } }, { $setWindowFields: "
      "{ partitionBy: '$customer', "
      "sortBy: { at: 1 }, output: { total: { $sum: '$amount', window: { documents: ['unbounded', 'current'] "
      "} } } } }]";
  const double out = bench.time_out(pipeline, kOuts);
  TimedView view(bench, "running_total", pipeline);
  view.refresh("");
  bench.settle();
  for (int i = 0; i < kRounds; ++i) {
    bench.shop().churn(kChanges);
    view.time_refresh();
  }
  view.verify();
  const double refresh = view.take_refresh_seconds();
  fmt::print("\nwindow: $out {:.2f} s, refresh {:.3f} s, build {:.2f} s\n", out, refresh,
             view.build_seconds());
  report.at_least("refresh, times as fast as $out", out / refresh, 20);
  Report::show("build, times $out", view.build_seconds() / out);
  report.at_most("peak memory, MB", view.peak_megabytes(), kMostMegabytes);
}

// Two views of one pipeline get the same changes. The one that goes second finds the server's cache warm, so
// each is timed as often in either place.
void feed(Bench& bench, Report& report) {
  const std::string pipeline = pipeline_by("'$customer'");
  TimedView plain(bench, "plain", pipeline);
  TimedView fed(bench, "fed", pipeline, "feed = '7d'");
  FeedReplica replica(bench.database(), {"fed"});
  plain.refresh("");
  fed.refresh("");
  bench.settle();
  double without = 0;
  double with = 0;
  for (const auto& order : {std::array{&plain, &fed}, std::array{&fed, &plain}}) {
    for (int i = 0; i < kRounds; ++i) {
      bench.shop().churn(kChanges);
      for (TimedView* view : order) view->time_refresh();
    }
    without += plain.take_refresh_seconds() / 2;
    with += fed.take_refresh_seconds() / 2;
  }

  fmt::print("\nfeed: refresh {:.3f} s without it, {:.3f} s with it\n", without, with);
  report.at_most("refresh, times one with no feed", with / without, 1.5);
  Report::show("entries for each refresh", static_cast<double>(replica.replay().size()) / (2 * kRounds));
}

void bucket(Bench& bench, Report& report) {
  const std::string pipeline = pipeline_by("'$customer'");
  bench.create_index("orders", "{ customer: 1 }");
  bench.database().run(
      bson::parse_value("{ collMod: 'orders', changeStreamPreAndPostImages: { enabled: true } }"));
  bench.time_out(pipeline, 1);
  TimedView view(bench, "by_bucket", pipeline, "strategy = 'bucket'");
  view.refresh("");
  bench.settle();
  Rivals rivals(bench, pipeline);
  std::vector<double> by_hand;
  for (int i = 0; i < kRounds; ++i) {
    rivals.churn();
    if (i % 2 == 0) view.time_refresh();
    by_hand.push_back(rivals.merge_by_hand(any_of("customer")));
    if (i % 2 != 0) view.time_refresh();
  }
  view.verify();
  const double refresh = view.take_refresh_seconds();
  fmt::print("\nbucket: hand-written $merge {:.3f} s, refresh {:.3f} s\n", median(by_hand), refresh);
  report.at_most("refresh, times the hand-written $merge", refresh / median(by_hand), 1.5);
}

}  // namespace viewtide::harness

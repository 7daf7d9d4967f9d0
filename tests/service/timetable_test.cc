// Views that `viewtide run` refreshes at set times, or not at all, and reconciliations beside refreshes.

#include <fmt/core.h>

#include "mongo/catalog.h"
#include "support/serving.h"

namespace viewtide::test {
namespace {

using namespace std::chrono_literals;
using bson::doc;

// Every day at a minute that is half a day away.
std::string daily_at_the_far_end(const Scenario& view) {
  const std::string date = format_date(mongo::describe_deployment(view.db.client()).now + 12h);
  return fmt::format("'{} {} * * *'", date.substr(14, 2), date.substr(11, 2));
}

void move_back(const Scenario& view, const std::string& field, Duration by) {
  view.db.update(
      "_viewtide.views", doc(),
      bson::array({doc("$set", doc(field, doc("$subtract", bson::array({"$$NOW", by.count()}))))}));
}

void await_holder(const Service& service) {
  poll_until("it holds the view", [&] { return metric(service, R"(viewtide_lease_held{view="v"})") == 1; });
}

TEST(Timetables, ARestartRunsNothingEarlyAndSkipsNothing) {
  for (const bool is_cron : {true, false}) {
    SCOPED_TRACE(is_cron);
    Scenario view;
    view.define(kSums, "refresh = " + (is_cron ? daily_at_the_far_end(view) : "'1d'"));
    view.insert_numbered(0, 20);
    Service service = view.project.serve();
    ASSERT_TRUE(catches_up(view));
    service.stop();
    view.remove("{ _id: 5 }");

    service = view.project.serve();
    await_holder(service);
    EXPECT_TRUE(ended(view.project.run({"wait", "--timeout", "1500ms"}), 1, "timed out"));
    EXPECT_TRUE(has_fields(view.status(), js("{ state: 'fresh' }")));
    EXPECT_NEAR(view.status()["max_lag_seconds"].as_double(), is_cron ? 36 * 3600 : 48 * 3600, 120);
    service.stop();

    move_back(view, "refreshedAt", is_cron ? 13h : 25h);
    service = view.project.serve();
    EXPECT_TRUE(catches_up(view));
  }
}

TEST(Timetables, CronRunsAtItsMinute) {
  Scenario view;
  view.top_settings = "timezone = 'Asia/Kathmandu'";
  view.define(kSums, "refresh = '* * * * *'");
  view.insert_numbered(0, 20);
  view.refresh();
  view.remove("{ _id: 5 }");
  const Date built = view.db.find("_viewtide.views").at(0)["asOf"].as_date();
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  EXPECT_GT(std::chrono::floor<std::chrono::minutes>(view.db.find("_viewtide.views").at(0)["asOf"].as_date()),
            built);
}

TEST(Timetables, AViewWaitsForTheRunOfOneThatItReads) {
  Scenario view;
  view.define(kSums, fmt::format("refresh = {0}\n[views.copy]\nsource = 'v'\npipeline = '[]'\nrefresh = {0}",
                                 daily_at_the_far_end(view)));
  view.insert_numbered(0, 20);
  view.project.must_run({"refresh"});
  view.remove("{ _id: 5 }");
  // As if that had been yesterday.
  for (const std::string field : {"refreshedAt", "dueAt"}) {
    const bson::Owned earlier = doc("$subtract", bson::array({"$" + field, Duration(24h).count()}));
    view.db.update("_viewtide.views", doc(), bson::array({doc("$set", doc(field, earlier))}));
  }
  const FailPoint slow(
      view.db.client(), "failCommand", "{ times: 1 }",
      fmt::format("{{ appName: 'viewtide', failCommands: ['aggregate'], namespace: '{}.src', "
                  "blockConnection: true, blockTimeMS: 2000 }}",
                  view.db.name()));
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  poll_until("the copy has that run's rows", [&] { return view.db.find("copy") == view.db.find("v"); });
}

TEST(Timetables, AViewThatWasContinuousGoesByItsNewSchedule) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 20);
  view.refresh();
  // As an idle view's record is, some time after its worker was told of the edit.
  move_back(view, "refreshedAt", 10min);
  move_back(view, "asOf", 5min);
  move_back(view, "staleAt", 4min);
  view.define(kSums, "refresh = '1d'");
  EXPECT_TRUE(has_fields(view.status(), js("{ state: 'fresh', max_lag_seconds: 172800.0 }")));
}

TEST(Timetables, AnEditDoesNotWaitForTheNextRun) {
  Scenario view;
  view.define(kSums, "refresh = '1d'");
  view.insert_numbered(0, 20);
  view.refresh();
  view.define("[{ $group: { _id: '$k', most: { $max: '$n' } } }]", "refresh = '1d'");
  const Service service = view.project.serve();
  EXPECT_TRUE(catches_up(view));
}

TEST(Timetables, AReconciliationThatWasMissedIsMadeUpOnce) {
  Scenario view;
  view.define(kSums, "reconcile = " + daily_at_the_far_end(view));
  view.insert_numbered(0, 20);
  view.refresh();
  move_back(view, "reconciledAt", 13h);
  for (const int reconciliations : {1, 0}) {
    const Service service = view.project.serve();
    poll_until("it has refreshed twice while idle", [&] {
      return metric(service, R"(viewtide_refresh_duration_seconds_count{mode="idle",view="v"})") >= 4;
    });
    EXPECT_EQ(metric(service, R"(viewtide_reconciliations_total{view="v"})"), reconciliations);
  }
}

TEST(Timetables, AManualViewIsOnlyReportedOn) {
  Scenario view;
  view.define(kSums, "refresh = 'manual'\n[views.copy]\nsource = 'v'\npipeline = '[]'");
  view.insert_numbered(0, 20);
  const Service service = view.project.serve();
  poll_until("it has been surveyed", [&] { return http_get(service.url + "readyz").starts_with("200"); });
  EXPECT_EQ(metric(service, R"(viewtide_state{state="new",view="v"})"), 1);
  view.project.must_run({"refresh", "v"});
  poll_until("what reads it is built", [&] { return view.db.find("copy").size() == 10; });
  poll_until("it is fresh",
             [&] { return metric(service, R"(viewtide_state{state="fresh",view="v"})") == 1; });
  view.remove("{ _id: 5 }");
  move_back(view, "asOf", 24h * 100);
  EXPECT_TRUE(ended(view.project.run({"wait", "v", "--timeout", "1s"}), 1, "timed out"));
  const bson::Owned status = harness::json_lines(view.project.must_run({"status", "v", "--json"})).at(0);
  EXPECT_TRUE(has_fields(status, js("{ state: 'fresh', max_lag_seconds: null, holder: null }")));
  EXPECT_EQ(view.db.find("_viewtide.views").at(1)["staleAt"], js("ISODate('9999-01-01')"))
      << "PyMongo reads no later year";
}

TEST(Reconcile, TheViewIsRefreshedWhileItsQueryRuns) {
  Scenario view;
  view.define(kSums, "reconcile = '1h'");
  view.insert_numbered(0, 20);
  view.refresh();
  move_back(view, "reconciledAt", 2h);
  // Only the comparison counts the target's rows and then aggregates them.
  const FailPoint slow(view.db.client(), "failCommand", "{ times: 1 }",
                       fmt::format("{{ appName: 'viewtide', failCommands: ['count'], namespace: '{}.v', "
                                   "blockConnection: true, blockTimeMS: 8000 }}",
                                   view.db.name()));
  view.take_work();
  const Service service = view.project.serve();
  poll_until("the pipeline has been run", [&] { return view.take_work().scans > 0; });
  view.remove("{ _id: 5 }");
  ASSERT_TRUE(catches_up(view));
  const std::string done = R"(viewtide_reconciliations_total{view="v"})";
  EXPECT_EQ(metric(service, done), 0);
  poll_until("it has ended", [&] { return metric(service, done) == 1; });
  EXPECT_EQ(metric(service, R"(viewtide_drift_rows_total{view="v"})"), 0);
  EXPECT_FALSE(service.has_logged("rescanning"));
}

TEST(Reconcile, IsThrottledAndFindsDriftInTheTargetAndInLocalState) {
  Scenario view;
  const std::string rest = "reconcile = '1h'\n[sources.src]\nwatermark = 'n'";
  view.define(kSums, rest);
  view.insert_numbered(0, 300);
  view.refresh();
  view.update("{ _id: 3 }", "{ $set: { k: 4 } }");  // which the watermark does not show
  view.db.insert("v", js("[{ _id: 'stray' }]"));
  move_back(view, "reconciledAt", 2h);
  view.define(kSums, "max_documents_per_second = 100\n" + rest);
  const Stopwatch watch;
  const Service service = view.project.serve();
  poll_until("it has begun", [&] { return service.has_logged("reading the source into a spare state"); });
  view.insert("[{ _id: 'new', k: 'new', n: 1000 }]");
  poll_until("the view is refreshed", [&] { return view.db.find("v").size() == 12; });
  poll_until("drift is found", [&] { return service.has_logged("0 missing, 1 extra, 2 different"); });
  EXPECT_GE(watch.seconds(), 3);
  EXPECT_EQ(view.db.find("_viewtide.views").at(0)["repairs"].as_int64(), 1) << "which tells standbys";
  EXPECT_TRUE(view.exact());
  view.insert("[{ _id: 'newer', k: 4, n: 1001 }]");
  EXPECT_TRUE(catches_up(view));
}

}  // namespace
}  // namespace viewtide::test

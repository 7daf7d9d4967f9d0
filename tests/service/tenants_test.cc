// One view in each of many databases, and many views on one worker.

#include "harness/tenants.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "mongo/catalog.h"
#include "support/serving.h"

namespace viewtide::test {
namespace {

using harness::Tenants;

// Three views in each of some databases, which go with this object.
class TenantFleet {
 public:
  explicit TenantFleet(int count, std::string_view settings = "", Cluster& cluster = replica_set())
      : prefix(
            fmt::format("{}_", testing::UnitTest::GetInstance()->current_test_info()->name()).substr(0, 30)),
        tenants(cluster.client(), prefix, 3) {
    for (int tenant = 0; tenant < count; ++tenant) tenants.change(tenant);
    project.configure(fmt::format("uri = '{}'\n{}", cluster.uri(), tenants.tables(settings)));
  }

  std::string name(std::string_view view, int tenant) const {
    return fmt::format("{}@{}", view, tenants[tenant].name());
  }
  void await_exact(int from, int to) const {
    for (int tenant = from; tenant < to; ++tenant) {
      poll_until("a tenant's views are exact", [&] { return tenants.is_exact(tenant); });
    }
  }
  bson::Owned record(int tenant, size_t view) const {
    return tenants[tenant].find("_viewtide.views").at(view);
  }

  std::string prefix;
  Tenants tenants;
  harness::Project project;
};

TEST(Tenants, CommandsTakeAllOfThemOrOne) {
  const TenantFleet fleet(3);
  fleet.tenants[3].insert("unrelated", js("[{}]"));
  EXPECT_TRUE(ended(fleet.project.run({"check"}), 0, "v1: valid"));
  EXPECT_TRUE(ended(fleet.project.run({"refresh", fleet.name("v0", 1)}), 0, fleet.name("v0", 1) + ": build"));
  EXPECT_TRUE(fleet.tenants[0].find("v0").empty());
  EXPECT_EQ(harness::json_lines(fleet.project.must_run({"refresh", "--json"})).size(), 9);
  fleet.await_exact(0, 3);
  EXPECT_EQ(harness::json_lines(fleet.project.must_run({"status", "v1", "--json"})).size(), 3);
  EXPECT_TRUE(ended(fleet.project.run({"verify", "v2"}), 0));
  EXPECT_TRUE(ended(fleet.project.run({"refresh", fleet.name("v0", 3)}), 2, "has no collection `src`"));
  EXPECT_TRUE(ended(fleet.project.run({"refresh", "v0@elsewhere"}), 2, "has no view"));

  fleet.project.must_run({"drop", "--delete-target", fleet.name("v2", 0)});
  EXPECT_TRUE(fleet.tenants[0].find("v2").empty());
  EXPECT_TRUE(fleet.tenants.is_exact(1));
  fleet.project.must_run({"drop", "--delete-target", "v2"});
  EXPECT_TRUE(fleet.tenants[2].find("v2").empty());

  fleet.project.configure(fmt::format("uri = '{}'", replica_set().uri()));
  EXPECT_TRUE(ended(fleet.project.run({"drop", "v1"}), 2, fleet.name("v1", 2)));
  EXPECT_TRUE(ended(fleet.project.run({"drop", fleet.name("v1", 2)}), 0, "dropped"));
}

TEST(Tenants, ATargetThatIsTakenInOneStopsNoOther) {
  const TenantFleet fleet(2);
  fleet.project.configure(fmt::format(
      "uri = '{}'\ndatabase = '{}'\n[views.special]\nsource = 'src'\ntarget = 'v2'\npipeline = '[]'\n{}",
      replica_set().uri(), fleet.tenants[1].name(), fleet.tenants.tables()));
  EXPECT_TRUE(ended(fleet.project.run({"refresh"}), 1, "belongs to the view `special`"));
  EXPECT_TRUE(fleet.tenants.is_exact(0));
  EXPECT_EQ(fleet.tenants[1].find("v2"), fleet.tenants[1].find("src"));
}

TEST(Tenants, TheApplicationsCollectionAloneGivesNoWriteBack) {
  const TenantFleet fleet(1);
  fleet.project.configure(
      fmt::format("uri = '{}'\n[views.back]\ndatabases = '{}*'\nsource = 'later'\n"
                  "pipeline = \"[{{ $project: {{ more: 1 }} }}, {{ $merge: 'src' }}]\"",
                  replica_set().uri(), fleet.prefix));
  EXPECT_TRUE(ended(fleet.project.run({"refresh"}), 0, "no database that matches"));
  fleet.tenants[0].insert("later", js("[{ _id: 1, more: 2 }]"));
  EXPECT_TRUE(ended(fleet.project.run({"refresh"}), 0, fleet.name("back", 0) + ": build"));
}

TEST(Tenants, WithTargetsElsewhereALostSourceIsStillAnAlarm) {
  const TenantFleet fleet(1);
  fleet.tenants[0].insert("unrelated", js("[{}]"));
  fleet.project.configure(fmt::format("uri = '{}'\ntarget_uri = '{}'\n{}", replica_set().uri(),
                                      standalone().uri(), fleet.tenants.tables()));
  fleet.project.must_run({"refresh", "v0"});
  fleet.tenants[0].run(js("{ drop: 'src' }"));
  EXPECT_TRUE(ended(fleet.project.run({"refresh", "v0"}), 1, "does not exist"));
  fleet.tenants.drop(0);
  EXPECT_TRUE(ended(fleet.project.run({"refresh", "v0"}), 0, "no database that matches"));
}

TEST(Tenants, TheLocalStateOfAManualViewGoesWithItsTenant) {
  const TenantFleet fleet(1, "refresh = 'manual'");
  fleet.project.must_run({"refresh"});
  const Service service = fleet.project.serve();
  poll_until("it is found", [&] { return service.has_logged("keeping 3 views"); });
  fleet.tenants.drop(0);
  poll_until("its state is removed", [&] { return std::filesystem::is_empty(fleet.project.state_path()); });
}

TEST(Tenants, AViewOfOneDatabaseBecomesATenantsWithNoRescan) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 20);
  view.refresh();
  view.define(kSums, fmt::format("databases = ['none_*', '{}']", view.db.name()));
  view.remove("{ _id: 3 }");
  EXPECT_TRUE(ended(view.project.run({"refresh"}), 0, "v@" + view.db.name() + ": incremental"));
  EXPECT_TRUE(view.exact());
}

TEST(Tenants, ComeAndGoWithoutAnAlarm) {
  const TenantFleet fleet(2);
  const Service service = fleet.project.serve();
  fleet.await_exact(0, 2);
  fleet.tenants.change(2);
  fleet.await_exact(2, 3);

  const auto folders = [&] {
    return std::distance(std::filesystem::directory_iterator(fleet.project.state_path()), {});
  };
  fleet.project.must_run({"wait"});
  fleet.tenants.drop(0);
  poll_until("its views are let go", [&] { return folders() == 6; });
  EXPECT_FALSE(contains(http_get(service.url + "metrics"), fleet.name("v0", 0)));
  EXPECT_FALSE(service.has_logged_error()) << service.process->errors_so_far();
  EXPECT_EQ(std::ranges::count(mongo::list_databases(replica_set().client()), fleet.tenants[0].name()), 0);

  fleet.tenants.change(0, 7);
  fleet.await_exact(0, 3);
  // A source that is lost alone is an alarm, and empties nothing.
  fleet.tenants[1].run(js("{ drop: 'src' }"));
  poll_until("it is reported", [&] { return service.has_logged(fleet.name("v0", 1) + ": the source"); });
  EXPECT_EQ(fleet.tenants[1].find("v0").size(), 1);
}

// That is how a survey ends if it meets the drop of its database.
TEST(Tenants, ASurveyThatLosesItsCollectionRaisesNoAlarm) {
  const TenantFleet fleet(1);
  const Service service = fleet.project.serve();
  fleet.await_exact(0, 1);
  const auto await_current = [&](std::string_view value) {
    poll_until("`current` has changed", [&] {
      return contains(http_get(service.url + "status.json"), fmt::format(R"("current": {})", value));
    });
  };
  await_current("true");

  const FailPoint killed = fail_command(replica_set().client(), "aggregate", 175, 1000,
                                        fleet.tenants[0].name() + "._viewtide.leases");
  await_current("false");
  EXPECT_GT(killed.turn_off(), 0);
  EXPECT_FALSE(service.has_logged_error()) << service.process->errors_so_far();
}

TEST(Tenants, BadDataStopsOnlyItsOwn) {
  const TenantFleet fleet(3);
  const Service service = fleet.project.serve();
  fleet.await_exact(0, 3);
  fleet.tenants[1].insert("src", js("[{ _id: 'no number' }]"));
  poll_until("it fails", [&] { return service.has_logged(fleet.name("v0", 1) + ": the pipeline fails"); });
  for (const int tenant : {0, 2}) {
    fleet.tenants.change(tenant, 5);
    fleet.await_exact(tenant, tenant + 1);
  }
  EXPECT_EQ(metric(service, fmt::format(R"(viewtide_failures_total{{view="{}"}})", fleet.name("v0", 0))), 0);
  fleet.tenants[1].remove("src", js("{ _id: 'no number' }"));
  fleet.tenants.change(1, 5);
  fleet.await_exact(1, 2);
}

TEST(Tenants, ASourceThatIsRenamedInFromAnotherIsFollowed) {
  const TenantFleet fleet(2);
  const Service service = fleet.project.serve();
  fleet.await_exact(0, 2);
  fleet.tenants[0].insert("next", js("[{ _id: 5, n: 9 }]"));
  replica_set().client().run("admin", bson::doc({{"renameCollection", fleet.tenants[0].name() + ".next"},
                                                 {"to", fleet.tenants[1].name() + ".src"},
                                                 {"dropTarget", true}}));
  fleet.await_exact(0, 2);
  EXPECT_EQ(fleet.tenants[1].find("v0"), std::vector{js("{ _id: 5, n: 9 }")});
  EXPECT_FALSE(service.has_logged(fleet.name("v0", 0) + ": rescan"));
}

TEST(Fleet, TakesNoThreadOrConnectionForEachView) {
  const TenantFleet fleet(20);
  // Services that earlier tests have killed leave their cursors behind.
  const std::string start = format_date(mongo::describe_deployment(replica_set().client()).now);
  const Service service = fleet.project.serve_with_open_files(400);
  fleet.await_exact(0, 20);
  for (int tenant = 0; tenant < 20; ++tenant) fleet.tenants.change(tenant, 2);
  fleet.await_exact(0, 20);
  const harness::Database admin(replica_set().client(), "admin");
  const auto count_operations = [&](std::string_view filter) {
    return admin
        .aggregate("",
                   js(fmt::format(
                       "[{{ $currentOp: {{ allUsers: true, idleConnections: true, idleCursors: true }} }}, "
                       "{{ $match: {} }}]",
                       filter)))
        .size();
  };
  poll_until("its helper threads have ended", [&] { return service.process->count_of("task") <= 40; });
  EXPECT_LE(count_operations("{ appName: 'viewtide' }"), 40);
  poll_until("one stream is left", [&] {
    return count_operations("{ 'cursor.tailable': true, 'cursor.createdDate': { $gte: ISODate('" + start +
                            "') } }") == 1;
  });
  EXPECT_FALSE(service.has_logged_error()) << service.process->errors_so_far();
}

void advance_idle_checkpoints(Cluster& cluster) {
  const TenantFleet fleet(6, "", cluster);
  const Service service = fleet.project.serve();
  fleet.await_exact(0, 6);
  // v1 reads v0, and moves on with it.
  bson::Owned before;
  poll_until("a checkpoint moves on with no refresh", [&] {
    const bson::Owned record = fleet.record(0, 1);
    if (record["sequence"] != before["sequence"]) before = record;
    return record["asOf"].as_date() > before["asOf"].as_date() + std::chrono::seconds(6);
  });
  EXPECT_LE(fleet.record(0, 1)["asOf"].as_date(), fleet.record(0, 0)["asOf"].as_date());

  // A pause is seen at once by the next refresh, so nothing may vouch for the change that is waiting.
  fleet.project.must_run({"pause", fleet.name("v2", 0)});
  fleet.tenants.change(0, 3);
  const Date changed = mongo::describe_deployment(cluster.client()).now;
  poll_until("the others have moved on",
             [&] { return fleet.record(0, 1)["asOf"].as_date() > changed + std::chrono::seconds(4); });
  EXPECT_LE(fleet.record(0, 2)["asOf"].as_date(), changed);
  fleet.project.must_run({"resume", "v2"});
  fleet.await_exact(0, 1);

  // The next worker goes on from the checkpoint on record, although local state has an earlier one.
  poll_until("another has moved on", [&] {
    const bson::Owned record = fleet.record(1, 0);
    return record["idle"]["to"] == record["checkpoint"]["time"];
  });
  service.process->signal(SIGKILL);
  service.process->wait();
  const bson::Owned checkpoint = fleet.record(1, 0)["checkpoint"];
  fleet.tenants.change(1, 4);
  const bson::Owned report =
      harness::json_lines(fleet.project.must_run({"refresh", fleet.name("v0", 1), "--json"})).at(0);
  EXPECT_TRUE(has_fields(report, js("{ mode: 'incremental', changes: 1, rows_written: 1 }")));
  EXPECT_EQ(report["slice"]["from"], checkpoint);
}

TEST(Fleet, IdleCheckpointsMoveOnTogether) { advance_idle_checkpoints(replica_set()); }

TEST(Fleet, AlsoBehindARouter) {
  Cluster::Options options = test_server();
  options.shards = 2;
  Cluster cluster(options);
  advance_idle_checkpoints(cluster);
}

TEST(Fleet, AnIdleViewNoticesThatItsTargetIsGone) {
  const TenantFleet fleet(20);
  const Service service = fleet.project.serve();
  fleet.await_exact(0, 20);
  poll_until("it is idle", [&] { return fleet.record(7, 2)["idle"].present(); });
  fleet.tenants[7].run(js("{ drop: 'v2' }"));
  poll_until(
      "it is back", [&] { return fleet.tenants.is_exact(7); }, std::chrono::seconds(25));
}

// The runner sees the pause for itself, and most likely no survey does.
TEST(Fleet, APauseThatEndsBetweenTwoSurveysIsNotForGood) {
  const TenantFleet fleet(30);
  const Service service = fleet.project.serve();
  fleet.await_exact(0, 30);
  for (int tenant = 0; tenant < 3; ++tenant) {
    fleet.project.must_run({"pause", fleet.name("v2", tenant)});
    fleet.tenants.change(tenant, 2);
    poll_until("it has paused", [&] { return service.has_logged(fleet.name("v2", tenant) + ": paused"); });
    fleet.project.must_run({"resume", fleet.name("v2", tenant)});
  }
  fleet.await_exact(0, 3);
}

TEST(Fleet, LongBuildsLeaveThreadsForOtherViews) {
  Scenario view;
  view.top_settings = "threads = 4";
  std::string slow;
  for (int i = 0; i < 6; ++i) {
    slow +=
        fmt::format("[views.slow{}]\nsource = 'large'\npipeline = '[]'\nmax_documents_per_second = 5\n", i);
  }
  view.define(kSums, slow);
  view.insert_numbered(0, 20);
  view.insert_numbered(0, 2000, 10, "large");
  const Service service = view.project.serve();
  poll_until("all have begun", [&] { return view.db.find("_viewtide.views").size() == 7; });
  for (int id = 1; id <= 3; ++id) {
    view.remove(fmt::format("{{ _id: {} }}", id));
    ASSERT_TRUE(catches_up(view));
  }
  EXPECT_TRUE(view.db.find("slow0").empty());
  EXPECT_TRUE(ended(service.stop(), 0));
  for (const bson::Owned& lease : view.db.find("_viewtide.leases")) {
    EXPECT_EQ(lease["expiresAt"].as_date(), Date());
  }
}

}  // namespace
}  // namespace viewtide::test

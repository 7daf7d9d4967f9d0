#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/time.h"
#include "mongo/cursor.h"
#include "support/serving.h"

// `viewtide run` while nothing goes wrong around it.
namespace viewtide::test {
namespace {

using bson::doc;

Date as_of(bson::Value report) { return parse_date(report["as_of"].as_string()).value_or(Date()); }

TEST(Continuous, FollowsWritesWithoutScanning) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 1000);
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  view.take_work();
  for (int i = 0; i < 5; ++i) {
    view.remove(fmt::format("{{ _id: {} }}", i));
    ASSERT_TRUE(catches_up(view));
  }
  const Work work = view.take_work();
  EXPECT_EQ(work.scans, 0);
  EXPECT_EQ(work.target_writes, 4);  // the first had n = 0
  EXPECT_TRUE(ended(view.project.run({"refresh"}), 4));

  EXPECT_TRUE(ended(service.stop(), 0, "stopped"));
  EXPECT_TRUE(has_fields(view.status(), js("{ holder: null, state: 'fresh' }")));
  view.refresh("{ mode: 'idle' }");
}

TEST(Continuous, WritesOnlyHeartbeatsAndCheckpointsWhenIdle) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 10);
  const Service service = view.project.serve();
  Date last;
  const auto step = [&] {
    poll_until("the checkpoint moves", [&, before = last] {
      for (const bson::Owned& record : view.db.find("_viewtide.views")) last = record["asOf"].as_date();
      return last > before;
    });
    return mongo::find_one(view.db.client(), {"local", "oplog.rs"}, doc(), js("{ sort: { $natural: -1 } }"));
  };

  for (int i = 0; i < 2; ++i) step();
  const bson::Owned start = step();
  step();
  const bson::Owned end = step();
  const bson::Owned since =
      doc({{"ts", doc({{"$gt", start["ts"]}, {"$lte", end["ts"]}})}, {"op", doc("$ne", "n")}});
  std::vector<bson::Owned> writes =
      mongo::Cursor(view.db.client(), "local", doc({{"find", "oplog.rs"}, {"filter", since}})).all();
  std::erase_if(writes, [](const bson::Owned& write) {
    return write["ns"].as_string().ends_with("leases") || write["ns"].as_string().starts_with("config.");
  });
  EXPECT_EQ(writes.size(), 2);
  EXPECT_GE(end["wall"].as_date() - start["wall"].as_date(), std::chrono::seconds(5));
}

TEST(Continuous, ViewsShareAStreamAndOneThatFailsHoldsUpNoOther) {
  Scenario view;
  view.define(kSums, R"(
    [views.inverse]
    source = 'src'
    pipeline = "[{ $project: { x: { $divide: [1, '$n'] } } }]"
    [views.copy]
    source = 'other'
    pipeline = '[]')");
  view.insert_numbered(1, 10);
  view.insert_numbered(1, 10, 10, "other");
  const Service service = view.project.serve();
  const auto change_both = [&] {
    view.update("{}", "{ $inc: { n: 1 } }");
    view.db.update("other", js("{}"), js("{ $inc: { n: 1 } }"));
    poll_until("the views have followed",
               [&] { return view.exact() && view.db.find("copy") == view.db.find("other"); });
  };
  poll_until("a change needs no new stream", [&] {
    change_both();
    return view.take_work().streams_opened == 0;
  });
  view.insert_numbered(0, 1);
  poll_until("one view fails",
             [&] { return service.has_logged("inverse: the pipeline fails on the document with _id 0"); });
  for (int i = 0; i < 3; ++i) change_both();
  EXPECT_EQ(view.take_work().streams_opened, 0);
  poll_until("it recovers", [&] { return service.has_logged("inverse: recovered"); });
}

TEST(Continuous, AViewThatIsRebuildingHoldsUpNoOther) {
  Scenario view;
  const std::string slow = "[views.slow]\nsource = 'src'\npipeline = '[]'\n";
  view.define(kSums, slow);
  view.insert_numbered(0, 2000);
  view.project.must_run({"refresh"});
  view.define(kSums, slow + "max_documents_per_second = 5");  // so the rebuild outlasts the test
  const Service service = view.project.serve();
  poll_until("the service holds the view",
             [&] { return metric(service, R"(viewtide_lease_held{view="slow"})") == 1; });

  const auto rebuild = view.project.start({"rebuild", "slow"});
  const auto is_building = [&] {
    const Exited exited = view.project.must_run({"status", "slow", "--json"});
    return harness::json_lines(exited).at(0)["state"].as_string() == "building";
  };
  poll_until("the service is rebuilding it",
             [&] { return service.has_logged("slow: rescanning") && is_building(); });
  for (int id = 1; id <= 3; ++id) {
    view.remove(fmt::format("{{ _id: {} }}", id));
    ASSERT_TRUE(catches_up(view));
  }
  EXPECT_TRUE(is_building());
  EXPECT_TRUE(rebuild->running());
  EXPECT_EQ(view.db.find("slow").size(), 2000U);
}

TEST(Continuous, ABuildAndARebuildAreThrottled) {
  Scenario view;
  view.define(kSums, "max_documents_per_second = 100");
  view.insert_numbered(0, 150);
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  poll_until("the build is in the history", [&] { return !history_of(view).empty(); });
  const bson::Owned build = history_of(view).front();
  EXPECT_TRUE(has_fields(build, js("{ mode: 'build', documents_read: 150 }")));
  EXPECT_GE(build["seconds"].as_double(), 1.5);

  const Exited rebuilt = view.project.must_run({"rebuild", "v", "--json"});
  EXPECT_TRUE(service.has_logged("v: rescanning"));
  EXPECT_GE(harness::json_lines(rebuilt).at(0)["seconds"].as_double(), 1.5);
  EXPECT_TRUE(view.exact());
}

TEST(Intervals, KeepTheirCadenceAndCoverAFailedSlice) {
  Scenario view;
  view.define("[{ $project: { x: { $divide: [1, '$n'] } } }]", "refresh = '1s'");
  view.insert_numbered(1, 10);
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  view.insert("[{ _id: 'broken', n: 0 }, { _id: 'sound', n: 1 }]");
  await_state(view, "failed");
  const bson::Owned held = view.status()["checkpoint"];
  poll_until("it has been tried again",
             [&] { return metric(service, R"(viewtide_failures_total{view="v"})") >= 3; });
  EXPECT_EQ(view.status()["checkpoint"], held);
  view.update("{ _id: 'broken' }", "{ $set: { n: 2 } }");
  ASSERT_TRUE(catches_up(view));

  std::vector<Date> failures;
  for (const bson::Owned& entry : history_of(view)) {
    if (entry["error"].present()) failures.push_back(as_of(entry));
  }
  ASSERT_GE(failures.size(), 3);
  EXPECT_GE(failures[2] - failures[1], std::chrono::seconds(1));
  EXPECT_TRUE(has_fields(view.status(), js("{ max_lag_seconds: 2.0, error: null }")));
}

void reconcile_under_writes(Cluster& cluster, const std::string& settings) {
  Scenario view(cluster);
  view.db.run(js(contains(settings, "bucket")
                     ? "{ create: 'src', changeStreamPreAndPostImages: { enabled: true } }"
                     : "{ create: 'src' }"));
  view.define(kSums, "reconcile = '500ms'\n" + settings);
  view.insert_numbered(0, 100);
  view.insert("[{ _id: 'quiet', k: 'quiet', n: 1 }]");
  view.update("{}", "{ $currentDate: { at: true } }");
  const Service service = view.project.serve();
  {
    const SteadyWrites writes(view);
    poll_until("it has reconciled twice",
               [&] { return metric(service, R"(viewtide_reconciliations_total{view="v"})") >= 2; });
    EXPECT_EQ(metric(service, R"(viewtide_drift_rows_total{view="v"})"), 0);
    view.db.insert("v", js("[{ _id: 'stray' }]"));
    poll_until("drift is found", [&] { return service.has_logged("0 missing, 1 extra, 0 different"); });
  }
  EXPECT_TRUE(catches_up(view));
  EXPECT_TRUE(ended(view.project.run({"history", "--limit", "200"}), 0, "reconciled: 0 missing, 1 extra"));
  EXPECT_EQ(metric(service, R"(viewtide_drift_rows_total{view="v"})"), 1);
}

TEST(Reconcile, UnderDelta) { reconcile_under_writes(replica_set(), ""); }

TEST(Reconcile, UnderBucket) { reconcile_under_writes(replica_set(), "strategy = 'bucket'"); }

TEST(Reconcile, WithNoSnapshots) { reconcile_under_writes(standalone(), "[sources.src]\nwatermark = 'at'"); }

TEST(Sweep, RunsOnItsOwnSchedule) {
  Scenario view(standalone());
  view.define(kSums, "refresh = '1h'\n[sources.src]\nwatermark = 'n'\nsweep = '1s'");
  view.insert_numbered(0, 20);
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  view.remove("{ k: 3 }");
  poll_until("the sweep has found the deletes", [&] { return static_cast<bool>(view.exact()); });
}

TEST(Reconcile, DoesNotBlameADeleteThatWaitsForItsSweep) {
  Scenario view;
  view.define(kSums, "reconcile = '300ms'\n[sources.src]\nwatermark = 'n'");
  view.insert_numbered(0, 20);
  view.refresh();
  view.remove("{ _id: 3 }");
  const Service service = view.project.serve();
  poll_until("it has reconciled",
             [&] { return metric(service, R"(viewtide_reconciliations_total{view="v"})") >= 1; });
  EXPECT_TRUE(view.exact());
  EXPECT_EQ(metric(service, R"(viewtide_drift_rows_total{view="v"})"), 0);
}

TEST(Reconcile, FindsACommitFromBeforeTheLookback) {
  for (const std::string strategy : {"delta", "bucket"}) {
    SCOPED_TRACE(strategy);
    Scenario view;
    view.define(kSums, "strategy = '" + strategy + "'\nreconcile = '300ms'\n[sources.src]\nwatermark = 'at'");
    view.insert("[{ _id: 1, k: 1, n: 1, at: ISODate('2024-01-01T12:00:05Z') }]");
    view.refresh();
    view.insert("[{ _id: 2, k: 2, n: 1, at: ISODate('2024-01-01T11:00:00Z') }]");
    view.project.must_run({"refresh"});
    ASSERT_FALSE(view.exact());

    const Service service = view.project.serve();
    poll_until("it has reconciled",
               [&] { return metric(service, R"(viewtide_reconciliations_total{view="v"})") >= 1; });
    EXPECT_EQ(metric(service, R"(viewtide_drift_rows_total{view="v"})"), 1);
    EXPECT_TRUE(view.exact());
    view.insert("[{ _id: 3, k: 2, n: 1, at: ISODate('2024-01-01T12:01:00Z') }]");
    EXPECT_TRUE(catches_up(view));
  }
}

TEST(Reconcile, TakesTheQuarantineForNoDrift) {
  for (const std::string strategy : {"delta", "bucket", "full"}) {
    SCOPED_TRACE(strategy);
    Scenario view;
    view.db.run(js("{ create: 'src', changeStreamPreAndPostImages: { enabled: true } }"));
    view.db.run(js("{ create: 'v', validator: { sum: { $gt: 0 } } }"));
    view.define(kSums, "on_error = 'quarantine'\nreconcile = '300ms'\nstrategy = '" + strategy + "'");
    view.insert_numbered(0, 3);
    const Service service = view.project.serve();
    poll_until("it has reconciled twice",
               [&] { return metric(service, R"(viewtide_reconciliations_total{view="v"})") >= 2; });
    EXPECT_EQ(metric(service, R"(viewtide_drift_rows_total{view="v"})"), 0);
    EXPECT_FALSE(service.has_logged("rescanning"));
    EXPECT_TRUE(has_fields(view.status(), js("{ quarantined: 1 }")));
  }
}

TEST(Wait, ClaimsNoMoreThanIsTrue) {
  Scenario view;
  view.define("[{ $project: { x: { $divide: [1, '$n'] } } }]", "on_error = 'quarantine'");
  view.insert_numbered(0, 5);
  EXPECT_TRUE(ended(view.project.run({"refresh"}), 5));
  EXPECT_TRUE(ended(view.project.run({"wait"}), 5, "but for 1 in quarantine"));

  const harness::Project reader;
  reader.configure(fmt::format("uri = '{}'\ndatabase = '{}'\n[views.copy]\nsource = 'v'\npipeline = '[]'",
                               view.uri, view.db.name()));
  view.remove("{ _id: 2 }");
  reader.must_run({"refresh"});
  EXPECT_TRUE(ended(reader.run({"wait", "--timeout", "100ms"}), 1, "timed out"));

  view.project.run({"refresh"});
  view.db.run(js("{ drop: 'v' }"));
  EXPECT_TRUE(ended(view.project.run({"wait", "--timeout", "100ms"}), 1, "No worker holds it"));
}

TEST(Orders, PauseHoldsAViewAcrossRestartsUntilResume) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 10);
  view.refresh();
  view.remove("{ _id: 4 }");
  // A refresh under way is finished, so the pause has to come when that one has done its reading.
  Service service = view.project.serve({}, {{"VIEWTIDE_PAUSE_AT", "checkpointed"}});
  ASSERT_TRUE(service.process->wait_until_stopped());
  view.project.must_run({"pause", "v"});
  view.remove("{ _id: 5 }");
  service.process->signal(SIGCONT);
  EXPECT_TRUE(ended(view.project.run({"wait", "--timeout", "700ms"}), 1, "which is paused"));
  service.stop();
  service = view.project.serve();
  poll_until("the new service has seen it", [&] { return service.has_logged("v: paused"); });
  EXPECT_FALSE(view.exact());
  view.project.must_run({"resume", "v"});
  EXPECT_TRUE(catches_up(view));
}

TEST(Orders, WorkIsHandedToTheService) {
  Scenario view;
  view.define(kSums, "time_field = 'n'");
  view.insert_numbered(0, 100);
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  const harness::Project elsewhere;
  elsewhere.configure(view.toml());

  EXPECT_TRUE(ended(view.project.run({"rebuild", "v"}), 0, "rescan, 100 documents read"));
  EXPECT_TRUE(ended(elsewhere.run({"backfill", "v", "--from", "10", "--to", "20"}), 0, "10 documents read"));
  EXPECT_TRUE(
      ended(elsewhere.run({"backfill", "v", "--from", "20", "--to", "10"}), 2, "--from must be before --to"));
  view.db.remove("v", js("{ _id: 3 }"));
  EXPECT_TRUE(ended(elsewhere.run({"verify", "v", "--repair"}), 0, "repaired, 1 row written"));
  EXPECT_TRUE(view.exact());
  EXPECT_EQ(metric(service, R"(viewtide_rescans_total{cause="requested",view="v"})"), 2);

  view.define("[{ $match: { n: 0 } }]");
  EXPECT_TRUE(ended(view.project.run({"rebuild", "v", "--yes"}), 1, "SIGHUP"));
}

TEST(Signals, HangupReloadsOrKeepsTheOldConfiguration) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 20);
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));

  view.project.configure(view.toml() + "refersh = '1s'");
  service.process->signal(SIGHUP);
  poll_until("it has refused the file", [&] { return service.has_logged("keeping the old configuration"); });
  view.remove("{ _id: 4 }");
  poll_until("it still follows", [&] { return static_cast<bool>(view.exact()); });

  view.define("[{ $group: { _id: '$k', most: { $max: '$n' } } }]",
              "[views.copy]\nsource = 'src'\npipeline = '[]'");
  service.process->signal(SIGHUP);
  EXPECT_TRUE(catches_up(view));
  EXPECT_TRUE(ended(view.project.run({"wait", "copy"}), 0));
  EXPECT_TRUE(service.has_logged("rescanning, because the definition was edited"));
}

TEST(Signals, AnEditThatTheServerRejectsLeavesTheViewRunning) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 20);
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  const std::string good = view.toml();
  const auto with = [&](std::string_view from, std::string_view to) {
    return std::string(good).replace(good.find(from), from.size(), to);
  };
  for (const auto& [toml, error] : {std::pair(with("'$n'", "{ $multiplyy: ['$n', 2] }"), "$multiplyy"),
                                    std::pair(with("'src'", "'scr'"), "does not exist"),
                                    std::pair(good + "indexes = ['{ key: { sum: \"dsc\" } }']", "dsc"),
                                    std::pair(good + "strategy = 'bucket'", "needs pre-images")}) {
    view.project.configure(toml);
    service.process->signal(SIGHUP);
    poll_until("it has refused the edit", [&, error = error] { return service.has_logged(error); });
    view.project.configure(good);
    view.update("{}", "{ $inc: { n: 1 } }");
    EXPECT_TRUE(catches_up(view));
  }
  EXPECT_EQ(metric(service, R"(viewtide_failures_total{view="v"})"), 0);
}

TEST(Signals, TerminateAbandonsAStepThatTheServerHolds) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 20);
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  {
    const FailPoint hang(view.db.client(), "failCommand", "{ times: 1 }",
                         "{ appName: 'viewtide', failCommands: ['commitTransaction'], blockConnection: true, "
                         "blockTimeMS: 6000 }");
    view.take_work();
    view.remove("{ _id: 4 }");
    poll_until("its rows are sent", [&] { return view.take_work().target_writes > 0; });
    EXPECT_TRUE(ended(service.stop(), 0));
    EXPECT_FALSE(view.exact());  // so it did not wait for the server
  }
  EXPECT_TRUE(has_fields(view.status(), js("{ holder: null }")));
  view.refresh();
}

TEST(ViewsOnViews, AreNeverFresherThanWhatTheyRead) {
  Scenario view;
  view.define(kSums, R"(
    [views.named]
    source = 'names'
    pipeline = "[{ $lookup: { from: 'v', localField: 'k', foreignField: '_id', as: 'sums' } }]"
    [views.total]
    source = 'named'
    pipeline = "[{ $group: { _id: null, sum: { $sum: { $sum: '$sums.sum' } } } }]")");
  view.insert_numbered(0, 20);
  view.insert_numbered(0, 10, 10, "names");
  EXPECT_TRUE(
      ended(view.project.run({"explain", "total"}), 0,
            "└─ named (view)\n               ├─ " + view.db.name() + ".names\n               └─ v (view)"));
  view.project.must_run({"refresh"});
  const Date upstream = as_of(view.status());
  view.project.must_run({"refresh", "named", "total"});
  for (const bson::Owned& status : harness::json_lines(view.project.must_run({"status", "--json"}))) {
    EXPECT_EQ(as_of(status), upstream);
  }

  view.update("{ _id: 0 }", "{ $set: { n: 10 } }");
  EXPECT_TRUE(ended(view.project.run({"wait", "total", "--timeout", "100ms"}), 1, "waiting for `v`"));
  const Service service = view.project.serve();
  view.project.must_run({"wait", "total"});
  EXPECT_EQ(view.db.find("total").at(0)["sum"].as_int64(), 200);
}

}  // namespace

}  // namespace viewtide::test

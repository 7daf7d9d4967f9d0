#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "mongo/error.h"
#include "support/serving.h"

// `viewtide run` while things go wrong around it.
namespace viewtide::test {
namespace {

using harness::eventually;

constexpr const char* kShortLease = "lease = '2s'";

int64_t views_held(const Service& service, const Words& views) {
  return std::ranges::count_if(views, [&](const std::string& name) {
    return metric(service, "viewtide_lease_held{view=\"" + name + "\"}") == 1;
  });
}

TEST(Workers, ShareTheViewsAndTakeOver) {
  Scenario view;
  view.top_settings = kShortLease;
  view.define(kSums, "[views.copy]\nsource = 'src'\npipeline = '[]'");
  view.insert_numbered(0, 20);
  const Words views{"v", "copy"};
  const Service first = view.project.serve();
  poll_until("the first has both", [&] { return views_held(first, views) == 2; });
  const harness::Project elsewhere;
  elsewhere.configure(view.toml());
  const Service second = elsewhere.serve();
  poll_until("each has one", [&] { return views_held(first, views) == 1 && views_held(second, views) == 1; });

  first.process->signal(SIGKILL);
  view.remove("{ _id: 5 }");
  EXPECT_TRUE(catches_up(view));
  poll_until("the second has both", [&] { return views_held(second, views) == 2; });
  second.process->signal(SIGKILL);
  await_state(view, "stale");
  EXPECT_LT(view.status()["lag_seconds"].as_double(), 60);  // it is the lease that says so
}

TEST(Workers, OnePausedInTheMiddleOfPublishingWritesNothing) {
  Scenario view;
  view.top_settings = kShortLease;
  view.define(kSums);
  view.insert_numbered(0, 10);
  const Service first = view.project.serve({}, {{"VIEWTIDE_PAUSE_AT", "rows_sent"}});
  ASSERT_TRUE(catches_up(view));
  const harness::Project elsewhere;
  elsewhere.configure(view.toml());
  const Service second = elsewhere.serve();
  poll_until("the standby is ready", [&] { return http_get(second.url + "readyz").starts_with("200"); });

  view.insert("[{ _id: 'short-lived', k: 'short-lived', n: 1 }]");
  ASSERT_TRUE(first.process->wait_until_stopped());
  view.remove("{ _id: 'short-lived' }");
  ASSERT_TRUE(catches_up(view));
  view.take_work();
  first.process->signal(SIGCONT);
  poll_until("the first stands by", [&] { return first.has_logged("standing by"); });
  EXPECT_TRUE(view.exact());
  EXPECT_EQ(view.take_work().target_writes, 0);

  second.stop();
  view.remove("{ _id: 5 }");
  EXPECT_TRUE(catches_up(view));
}

TEST(Workers, OneThatCannotRenewItsLeaseDoesNotTakeTheViewBack) {
  Scenario view;
  view.top_settings = kShortLease;
  view.define(kSums);
  view.insert_numbered(0, 10);
  const Service first = view.project.serve({}, {{"VIEWTIDE_URI", view.uri + "&appName=cut_off"}});
  ASSERT_TRUE(catches_up(view));
  const harness::Project elsewhere;
  elsewhere.configure(view.toml());
  const Service second = elsewhere.serve();
  const FailPoint cut(
      view.db.client(), "failCommand", "'alwaysOn'",
      fmt::format("{{ appName: 'cut_off', failCommands: ['findAndModify', 'update'], namespace: "
                  "'{}._viewtide.leases', errorCode: 8 }}",
                  view.db.name()));
  poll_until("the second has taken over", [&] { return second.has_logged("v: took the view over"); });
  view.remove("{ _id: 5 }");
  poll_until("the first has tried", [&] { return first.has_logged("error: v:"); });
  poll_until("the second has followed", [&] { return static_cast<bool>(view.exact()); });
  EXPECT_FALSE(first.has_logged("rescanning"));
}

TEST(Workers, AStandbysMistakeIsNotTheViews) {
  Scenario view;
  view.define(kSums, "refresh = '10m'");
  view.insert_numbered(0, 10);
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  const harness::Project elsewhere;
  view.define("[{ $group: {} }]");
  elsewhere.configure(view.toml());
  EXPECT_TRUE(ended(elsewhere.run({"refresh"}), 2, "rejects the pipeline"));
  EXPECT_TRUE(has_fields(view.status(), js("{ state: 'fresh', error: null }")));
}

TEST(Recovery, FromElections) {
  Cluster::Options options = test_server(3);
  options.all_electable = true;
  Cluster cluster(options);
  Scenario view(cluster);
  view.define(kSums);
  view.insert_numbered(0, 20);
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  for (int election = 1; election <= 2; ++election) {
    eventually(
        [&] { cluster.client().run("admin", js("{ replSetStepDown: 3, secondaryCatchUpPeriodSecs: 2 }")); });
    eventually([&] { view.remove(fmt::format("{{ _id: {} }}", election)); });
    ASSERT_TRUE(catches_up(view));
  }
  EXPECT_TRUE(service.process->running());
}

TEST(Recovery, FromAPrimaryThatFreezesBetweenRefreshes) {
  Cluster::Options options = test_server(3);
  options.all_electable = true;
  Cluster cluster(options);
  Scenario view(cluster);
  view.uri += "&connectTimeoutMS=1000";
  view.define(kSums, "refresh = '10m'");
  view.insert_numbered(0, 20);
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  poll_until("the refresh has ended", [&] { return service.has_logged("v: build,"); });

  const std::string primary(cluster.client().run("admin", js("{ hello: 1 }"))["primary"].as_string());
  size_t member = 0;
  while (cluster.member(member).address() != primary) ++member;
  cluster.member(member).process().signal(SIGSTOP);
  EXPECT_NO_THROW(poll_until("it has found the new primary", [&] {
    return service.has_logged("v: recovered");
  })) << service.process->errors_so_far();
  cluster.member(member).process().signal(SIGCONT);
  eventually([&] { view.remove("{ _id: 5 }"); });
  poll_until("it takes work again", [&] { return view.project.run({"rebuild", "v"}).status == 0; });
  EXPECT_TRUE(view.exact());
}

// A change that a survey finds, here a pause, makes the holder confirm its lease. The URI's time limit is for
// the queries of a refresh, and does not apply.
TEST(Recovery, FromAPrimaryThatFreezesWhileTheLeaseIsConfirmed) {
  Scenario view;
  view.define(kSums, "refresh = '10m'");
  view.insert_numbered(0, 20);
  const Service service =
      view.project.serve({}, {{"VIEWTIDE_URI", view.uri + "&appName=unanswered&socketTimeoutMS=3600000"}});
  poll_until("the refresh has ended", [&] { return service.has_logged("v: build,"); });

  const FailPoint silence(view.db.client(), "failCommand", "{ times: 1 }",
                          "{ appName: 'unanswered', failCommands: ['findAndModify'], blockConnection: true, "
                          "blockTimeMS: 15000 }");
  view.project.must_run({"pause", "v"});
  poll_until("it has asked again", [&] { return service.has_logged("v: recovered"); });
  EXPECT_TRUE(service.has_logged("v: paused"));
  EXPECT_EQ(metric(service, "viewtide_lease_held{view=\"v\"}"), 1);
}

TEST(Recovery, FromARestartOfTheServer) {
  Cluster cluster(test_server());
  Scenario view(cluster);
  view.uri += "&serverSelectionTimeoutMS=1000";
  view.define(kSums);
  view.insert_numbered(0, 20);
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  cluster.member(0).process().signal(SIGKILL);
  poll_until("it is not ready", [&] { return http_get(service.url + "readyz").starts_with("503"); });
  EXPECT_TRUE(http_get(service.url + "healthz").starts_with("200"));
  EXPECT_TRUE(contains(http_get(service.url), "cannot reach MongoDB"));

  cluster.member(0).restart();
  eventually([&] { view.remove("{ _id: 5 }"); });
  EXPECT_TRUE(catches_up(view));
  poll_until("it says so", [&] { return service.has_logged("v: recovered"); });
  EXPECT_FALSE(contains(service.process->errors_so_far(), "rescanning"));
}

TEST(Recovery, FromDroppedConnectionsLostHistoryAndLostFiles) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 20);
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  int next = 1;
  const auto survives = [&](std::string_view fault, std::string_view logged) {
    {
      const FailPoint failing(view.db.client(), "failCommand", "'alwaysOn'",
                              fmt::format("{{ appName: 'viewtide', {} }}", fault));
      poll_until("it logs " + std::string(logged), [&] {
        view.update("{ _id: 1 }", "{ $inc: { n: 1 } }");
        return service.has_logged(logged);
      });
    }
    view.remove(fmt::format("{{ _id: {} }}", ++next));
    return catches_up(view);
  };

  EXPECT_TRUE(survives("failCommands: ['getMore', 'update'], closeConnection: true", "lost the connection"));
  EXPECT_FALSE(service.has_logged("rescanning"));
  EXPECT_TRUE(survives("failCommands: ['getMore'], errorCode: 286",
                       "rescanning, because the oplog no longer reaches"));

  std::filesystem::remove_all(view.project.state_path());
  view.remove("{ _id: 10 }");
  EXPECT_TRUE(catches_up(view));
  EXPECT_TRUE(ended(view.project.run({"rebuild", "v"}), 0, "0 rows written"));
}

TEST(Recovery, FromAReplacedSource) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 20);
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  view.db.run(js("{ drop: 'src' }"));
  await_state(view, "failed");
  EXPECT_EQ(view.db.find("v").size(), 10);
  view.insert_numbered(0, 30);
  EXPECT_TRUE(catches_up(view));
  poll_until("it is counted",
             [&] { return metric(service, R"(viewtide_rescans_total{cause="source",view="v"})") == 1; });

  // This one changes the strategy, and with it the definition.
  view.db.run(js("{ create: 'next', collation: { locale: 'fr' } }"));
  view.insert_numbered(0, 40, 10, "next");
  view.db.client().run(
      "admin",
      js(fmt::format("{{ renameCollection: '{0}.next', to: '{0}.src', dropTarget: true }}", view.db.name())));
  EXPECT_TRUE(catches_up(view));
}

}  // namespace

}  // namespace viewtide::test

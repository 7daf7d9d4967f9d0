// A second cluster, and a replica set whose members lag and fail.

#include <fmt/core.h>

#include <csignal>

#include "mongo/catalog.h"
#include "support/serving.h"

namespace viewtide::test {
namespace {

using bson::doc;
using harness::Database;

constexpr std::string_view kSeenSums =
    "[{ $group: { _id: '$k', sum: { $sum: '$n' } } }, { $set: { seen: true } }]";

TEST(TargetUri, ViewsAndRecordsGoToTheOtherCluster) {
  Cluster other(test_server());
  for (Cluster* cluster : {&other, &standalone()}) {
    Scenario view;
    const Database targets(cluster->client(), view.db.name());
    view.target_db = &targets;
    view.top_settings = "target_uri = '" + cluster->uri() + "'";
    view.define(kSeenSums);
    view.insert_numbered(0, 20);
    view.refresh_and_confirm("{ strategy: 'delta', mode: 'build' }");
    view.remove("{ k: 1 }");
    ASSERT_TRUE(view.pause_at("rows_sent"));
    view.update("{ k: 2 }", "{ $inc: { n: 1 } }");
    view.refresh_and_confirm("{ mode: 'incremental', rows_written: 1 }");
    EXPECT_TRUE(view.db.find("_viewtide.views").empty());
    EXPECT_EQ(targets.find("_viewtide.views").size(), 1U);
  }
}

TEST(TargetUri, ThatLeadsBackCannotOverwriteTheSource) {
  Scenario view;
  view.top_settings = "target_uri = '" + view.uri + "&retryReads=false'";
  view.define("[{ $match: { k: 1 } }]", "target = 'src'");
  view.insert_numbered(0, 20);
  EXPECT_TRUE(
      ended(view.project.run({"rebuild", "--adopt", "--yes", "v"}), 2, "leads to the source's cluster"));
  EXPECT_EQ(view.db.find("src").size(), 20U);
}

class ThreeMembers : public testing::Test {
 protected:
  ThreeMembers() {
    for (size_t i = 0; i < 3; ++i) {
      direct.push_back(
          std::make_unique<mongo::Client>(mongo::Uri(cluster.member(i).direct_uri() + "&appName=harness")));
    }
    view.insert_numbered(0, 20);
    view.db.run(js("{ insert: 'ready', documents: [{}], writeConcern: { w: 3, wtimeout: 60000 } }"));
  }

  // The fail point takes hold at the member's next fetch, which a write brings about.
  std::unique_ptr<FailPoint> stop_replication(size_t member) {
    auto stop = std::make_unique<FailPoint>(*direct[member], "stopReplProducer", "'alwaysOn'");
    view.db.insert("ready", js("[{}]"));
    return stop;
  }

  Cluster cluster{test_server(3)};
  std::vector<std::unique_ptr<mongo::Client>> direct;
  Scenario view{cluster};
};

TEST_F(ThreeMembers, ALaggingSecondaryAndALostMajorityGiveNoStaleRow) {
  view.uri += "&readPreference=secondary&wTimeoutMS=1500";
  view.define(kSeenSums);
  view.refresh();
  view.update("{}", "{ $inc: { n: 1 } }");
  view.refresh("{ mode: 'incremental' }");
  {
    const auto lagging = stop_replication(1);
    for (int i = 0; i < 4; ++i) {
      view.update("{}", "{ $inc: { n: 1 } }");
      const Exited exited = view.project.run({"refresh"});
      EXPECT_TRUE(exited.status == 0 ? view.exact() : ended(exited, 1, "timed out"));
    }
    const auto also_lagging = stop_replication(2);
    view.update("{}", "{ $inc: { n: 1 } }");
    EXPECT_TRUE(ended(view.project.run({"refresh"}), 1, "majority"));
  }
  view.db.run(js("{ insert: 'ready', documents: [{}], writeConcern: { w: 3, wtimeout: 60000 } }"));
  view.refresh_and_confirm("{ mode: 'incremental' }");
}

// A driver that looked at the members between two calls would wait for this one for all of connectTimeoutMS.
TEST_F(ThreeMembers, AFrozenSecondaryHoldsUpNothing) {
  view.uri += "&heartbeatFrequencyMS=500&connectTimeoutMS=600000";
  view.define(kSeenSums);
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  cluster.member(2).process().signal(SIGSTOP);
  for (const Stopwatch watch; watch.elapsed() < std::chrono::seconds(3);) {
    view.update("{}", "{ $inc: { n: 1 } }");
    poll_until("the write has reached its row", [&] { return static_cast<bool>(view.exact()); });
  }
  view.update("{}", "{ $inc: { n: 1 } }");
  EXPECT_TRUE(catches_up(view));
  cluster.member(2).process().signal(SIGCONT);
}

TEST_F(ThreeMembers, AnIndexIsBuiltWhileOneMemberIsBehind) {
  view.define(kSeenSums, "indexes = ['{ key: { sum: 1 } }']");
  const auto behind = stop_replication(2);
  view.refresh("{ mode: 'build' }");
  EXPECT_EQ(mongo::list_indexes(view.db.client(),
                                mongo::describe_collection(view.db.client(), {view.db.name(), "v"}))
                .size(),
            2U);
}

// The view's own writes go elsewhere and succeed, so only the wait for the slice's end can stop the refresh.
TEST_F(ThreeMembers, ASliceThatTheStreamCannotReachTimesOut) {
  const Database targets(standalone().client(), view.db.name());
  view.target_db = &targets;
  view.top_settings = "target_uri = '" + standalone().uri() + "'";
  view.uri += "&wTimeoutMS=1500";
  view.define(kSeenSums);
  view.refresh();
  const auto rows = targets.find("v");
  const bson::Owned checkpoint = view.status()["checkpoint"];
  {
    const auto first = stop_replication(1);
    const auto second = stop_replication(2);
    view.update("{}", "{ $inc: { n: 1 } }");
    EXPECT_TRUE(ended(view.project.run({"refresh"}), 1, "timed out"));
    EXPECT_TRUE(targets.find("v") == rows);
    EXPECT_EQ(bson::to_text(view.status()["checkpoint"]), bson::to_text(checkpoint));
  }
  view.db.run(js("{ insert: 'ready', documents: [{}], writeConcern: { w: 3, wtimeout: 60000 } }"));
  view.refresh_and_confirm("{ mode: 'incremental', changes: 20 }");
}

TEST_F(ThreeMembers, AWriteThatIsRolledBackLeavesNoRow) {
  bson::Owned settings = cluster.client().run("admin", doc("replSetGetConfig", 1))["config"];
  bson::ArrayBuilder members;
  for (const bson::Field& member : settings["members"]) members.add(bson::with(member.value, "priority", 1));
  settings = bson::with(bson::with(settings, "members", members.finish()), "term", {});
  cluster.client().run(
      "admin", doc("replSetReconfig", bson::with(settings, "version", settings["version"].as_int64() + 1)));
  view.define(kSeenSums);
  view.refresh();
  view.db.run(js("{ insert: 'ready', documents: [{}], writeConcern: { w: 3, wtimeout: 60000 } }"));

  auto first = stop_replication(1);
  auto second = stop_replication(2);
  view.insert("[{ _id: 'phantom', k: 'phantom', n: 1 }]");
  const auto paused = view.pause_at("slice_fixed");
  ASSERT_TRUE(paused);
  cluster.member(0).process().signal(SIGKILL);
  first.reset();
  second.reset();
  paused->signal(SIGCONT);
  EXPECT_TRUE(ended(paused->wait(), 0));
  harness::poll_until("our own client has found the new primary", [&] {
    try {
      return view.db.find("src").size() == 20;
    } catch (const mongo::Error&) {
      return false;
    }
  });
  EXPECT_TRUE(view.exact());
}

}  // namespace
}  // namespace viewtide::test

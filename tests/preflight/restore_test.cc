// Whole servers that are put back from a backup. cases/restores.js has single collections.

#include <csignal>

#include "mongo/catalog.h"
#include "support/serving.h"

namespace viewtide::test {
namespace {

using harness::Database;
using harness::Server;

TEST(Restore, OntoAnotherClusterMeansARescan) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 20);
  view.refresh();
  Cluster other(test_server());
  const Database restored(other.client(), view.db.name());
  for (const char* name : {"src", "v", "_viewtide.views", "_viewtide.leases"}) {
    restored.insert(name, bson::array_of(view.db.find(name)));
  }
  restored.remove("src", js("{ _id: 3 }"));
  view.uri = other.uri();
  view.define(kSums);
  EXPECT_TRUE(has_fields(harness::json_lines(view.project.must_run({"refresh", "--json"})).at(0),
                         js("{ mode: 'rescan', rows_written: 1 }")));
  EXPECT_EQ(difference(restored.aggregate("src", js(kSums)), restored.find("v"), Numbers::same_type), "");
}

// The server gives the same answer between the restore's drop and its create.
TEST(Restore, IsSeenAlthoughTheTableHadNoNameJustThen) {
  Scenario view;
  view.define(kSums, "[sources.src]\nwatermark = '_id'");
  view.insert_numbered(0, 20);
  const harness::Dump backup = view.db.dump("src");
  view.update("{ _id: 3 }", "{ $set: { n: 100 } }");
  view.refresh();

  view.db.restore(backup);
  const FailPoint dropped = fail_command(view.db.client(), "collStats", 26, 1, view.db.name() + ".src");
  view.refresh("{ mode: 'rescan', rows_written: 1 }");
  EXPECT_EQ(dropped.turn_off(), 1);
  view.refresh("{ reason: null }");
}

struct Way {
  const char* name;
  int members;
  const char* settings;
};

// The target is on another cluster, and so keeps what the source loses.
class SourcePutBack : public testing::TestWithParam<Way> {
 protected:
  SourcePutBack() {
    view.target_db = &targets;
    view.top_settings = "target_uri = '" + standalone().uri() + "'";
    view.define(kSums, GetParam().settings);
    view.insert_numbered(0, 20);
    view.refresh();
    cluster.while_stopped(&Server::back_up);
  }

  // A server that has started again does not profile.
  std::string refresh() {
    const Exited exited = view.project.must_run({"refresh"});
    EXPECT_TRUE(view.exact());
    return exited.out + exited.err;
  }

  Cluster cluster{test_server(GetParam().members)};
  Scenario view{cluster};
  const Database targets{standalone().client(), view.db.name()};
};

TEST_P(SourcePutBack, TakesLostWritesOutOfTheView) {
  view.insert("[{ _id: 'lost', k: 1, n: 100 }]");
  // With an oplog to show it, a mere restart costs nothing.
  EXPECT_EQ(static_cast<bool>(contains(refresh(), "rescanning")), GetParam().members == 0);
  cluster.while_stopped(&Server::put_back);
  view.insert("[{ _id: 'kept', k: 2, n: 50 }]");
  refresh();
  view.insert("[{ _id: 'next', k: 3, n: 60 }]");
  EXPECT_FALSE(contains(refresh(), "rescanning"));
}

INSTANTIATE_TEST_SUITE_P(By, SourcePutBack,
                         testing::Values(Way{"stream", 1, ""}, Way{"full", 1, "strategy = 'full'"},
                                         Way{"watermark", 1, "[sources.src]\nwatermark = 'n'"},
                                         Way{"watermark_alone", 0, "[sources.src]\nwatermark = 'n'"}),
                         [](const auto& way) { return way.param.name; });

// The record goes back with the source and so agrees with it, but local state has seen more.
TEST(Restore, TakesBackWhatWasReadAndNeverPublished) {
  Cluster cluster(test_server());
  Scenario view(cluster);
  view.define(kSums);
  view.insert_numbered(0, 20);
  view.refresh();
  cluster.while_stopped(&Server::back_up);
  view.insert("[{ _id: 'lost', k: 1, n: 100 }]");
  ASSERT_TRUE(view.pause_at("committed"));
  cluster.while_stopped(&Server::put_back);
  view.insert("[{ _id: 'kept', k: 2, n: 50 }]");
  EXPECT_TRUE(ended(view.project.run({"refresh"}), 0, "as after a restore"));
  EXPECT_TRUE(view.exact());
}

// The service has seen elections that the restored set never held.
TEST(Restore, UnderTheService) {
  Cluster cluster(test_server());
  Scenario view(cluster);
  const std::string set = mongo::describe_deployment(cluster.client()).replica_set;
  view.uri = "mongodb://" + cluster.member(0).address() + "/?serverSelectionTimeoutMS=1000&replicaSet=" + set;
  view.define(kSums);
  view.insert_numbered(0, 20);
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  cluster.while_stopped(&Server::back_up);
  cluster.member(0).restart();
  harness::eventually([&] { view.insert("[{ _id: 'lost', k: 1, n: 100 }]"); });
  ASSERT_TRUE(catches_up(view));
  cluster.while_stopped(&Server::put_back);
  view.insert("[{ _id: 'kept', k: 2, n: 50 }]");
  EXPECT_TRUE(catches_up(view));
}

// Such a server has the same name for its set and the same UUIDs, and has been up since before the
// checkpoint.
TEST(Restore, ToAServerThatWasAlreadyRunning) {
  Cluster::Options options = test_server();
  options.name = "twin";
  Cluster original(options);
  Cluster copy(options);
  Scenario view(original);
  const Database targets(standalone().client(), view.db.name());
  view.top_settings = "target_uri = '" + standalone().uri() + "'";
  view.define(kSums);
  view.insert_numbered(0, 20);
  const Database restored(copy.client(), view.db.name());
  restored.restore(view.db.dump("src"));
  const Date copied = mongo::describe_deployment(copy.client()).now;
  poll_until("the copy is older than the checkpoint will be", [&] {
    return mongo::describe_deployment(copy.client()).now > copied + std::chrono::seconds(1);
  });
  view.insert("[{ _id: 'lost', k: 1, n: 100 }]");
  view.project.must_run({"refresh"});
  restored.insert("src", js("[{ _id: 'kept', k: 2, n: 50 }]"));
  view.uri = copy.uri();
  view.define(kSums);
  view.project.must_run({"refresh"});
  EXPECT_EQ(difference(restored.aggregate("src", js(kSums)), targets.find("v"), Numbers::same_type), "");
}

TEST(Restore, ThatIsStillLoadingIsLookedAtAgain) {
  Scenario view;
  view.define(kSums, "[sources.src]\nwatermark = 'n'");
  view.insert_numbered(10, 20);
  const harness::Dump first_half = view.db.dump("src");
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  view.project.must_run({"pause"});
  poll_until("it has paused", [&] { return service.has_logged("v: paused"); });
  view.db.restore(first_half);
  view.project.must_run({"resume"});
  poll_until("it has rescanned", [&] { return service.has_logged("v: rescan,"); });
  view.insert_numbered(0, 10);
  poll_until("it has the second half", [&] { return static_cast<bool>(view.exact()); });
}

TEST(Restore, OfACollectionIsSeenFromAnotherPrimary) {
  Cluster::Options options = test_server(3);
  options.all_electable = true;
  Cluster cluster(options);
  Scenario view(cluster);
  view.define(kSums, "[sources.src]\nwatermark = 'n'");
  view.insert_numbered(0, 20);
  const harness::Dump dump = view.db.dump("src");
  view.insert("[{ _id: 'lost', k: 1, n: 100 }]");
  view.refresh();
  const auto elect_another = [&] {
    const std::string last = mongo::describe_deployment(cluster.client()).member;
    harness::eventually(
        [&] { cluster.client().run("admin", js("{ replSetStepDown: 5, secondaryCatchUpPeriodSecs: 4 }")); });
    harness::eventually([&] { ASSERT_NE(mongo::describe_deployment(cluster.client()).member, last); });
  };
  elect_another();
  EXPECT_TRUE(ended(view.project.run({"refresh"}), 0, "incremental"));
  view.db.restore(dump);
  elect_another();
  EXPECT_TRUE(ended(view.project.run({"refresh"}), 0, "src seems to have been restored"));
  EXPECT_TRUE(view.exact());
}

}  // namespace

}  // namespace viewtide::test

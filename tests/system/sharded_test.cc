#include <fmt/core.h>

#include <csignal>

#include "support/random_run.h"
#include "support/serving.h"

// Through a router, with two shards.
namespace viewtide::test {
namespace {

using bson::doc;

constexpr std::string_view kJoined =
    "[{ $lookup: { from: 'other', localField: 'k', foreignField: '_id', as: 'o' } }, { $unwind: '$o' },"
    " { $group: { _id: '$o.k', sum: { $sum: '$n' } } }]";

Cluster& two_shards() {
  static Cluster cluster([] {
    Cluster::Options options = test_server(1, {"--setParameter", "orphanCleanupDelaySecs=0"});
    options.shards = 2;
    return options;
  }());
  return cluster;
}

// The source is split at n = 50, with its upper half on the second shard.
class Sharded : public testing::Test {
 protected:
  Sharded() {
    admin(fmt::format("{{ enableSharding: '{}', primaryShard: 'shard0' }}", view.db.name()));
    shard("src", "n", 50);
    view.insert_numbered(0, 100);
  }

  void admin(const std::string& command) const { view.db.client().run("admin", js(command)); }

  void shard(const std::string& collection, const std::string& field, int middle) const {
    const std::string name = view.db.name() + "." + collection;
    view.db.run(js(fmt::format(
        "{{ createIndexes: '{0}', indexes: [{{ key: {{ {1}: 1 }}, name: '{1}_1' }}] }}", collection, field)));
    admin(fmt::format("{{ shardCollection: '{}', key: {{ {}: 1 }} }}", name, field));
    admin(fmt::format("{{ split: '{}', middle: {{ {}: {} }} }}", name, field, middle));
    move(collection, fmt::format("{{ {}: {} }}", field, middle), "shard1");
  }

  void move(const std::string& collection, std::string_view found, std::string_view to) const {
    admin(fmt::format("{{ moveChunk: '{}.{}', find: {}, to: '{}', _waitForDelete: true }}", view.db.name(),
                      collection, found, to));
  }

  void change_shard_key(int id, int to) const {
    mongo::Transaction transaction(view.db.client());
    transaction.run(
        view.db.name(),
        js(fmt::format(
            "{{ update: 'src', updates: [{{ q: {{ _id: {0}, n: {0} }}, u: {{ $set: {{ n: {1} }} }} }}] }}",
            id, to)));
    transaction.commit();
  }

  Scenario view{two_shards()};
};

TEST_F(Sharded, DeltaWithAJoinAndAShardedTarget) {
  shard("other", "_id", 5);
  view.insert_numbered(0, 10, 4, "other");
  view.define(kJoined);
  view.refresh("{ strategy: 'delta', mode: 'build' }");
  shard("v", "sum", 1300);

  change_shard_key(7, 700);
  view.insert("[{ _id: 8, k: 1, n: 80 }]");  // the first shard has this _id too
  view.db.update("other", js("{ _id: 9 }"), js("{ $set: { k: 2 } }"));
  view.refresh("{ mode: 'incremental', rows_written: 3 }");
  view.remove("{ _id: 8, n: 8 }");
  move("src", "{ n: 50 }", "shard0");
  view.refresh_and_confirm("{ mode: 'incremental', changes: 1, rows_written: 1 }");
}

TEST_F(Sharded, AChunkMovesUnderABuild) {
  view.define(kSums, "batch_size = 20");
  const auto paused = view.pause_at("committed:2");
  ASSERT_TRUE(paused);
  move("src", "{ n: 50 }", "shard0");
  paused->signal(SIGCONT);
  EXPECT_TRUE(ended(paused->wait(), 0));
  EXPECT_TRUE(view.exact());
}

TEST_F(Sharded, BucketWithAShardedTarget) {
  view.db.run(js("{ collMod: 'src', changeStreamPreAndPostImages: { enabled: true } }"));
  shard("v", "_id", 5);
  view.define(kSums, "strategy = 'bucket'");
  view.refresh("{ mode: 'build' }");
  change_shard_key(7, 70);
  view.insert("[{ _id: 8, k: 1, n: 80 }]");
  view.remove("{ k: 9 }");
  view.refresh("{ mode: 'incremental', rows_deleted: 1 }");
  view.remove("{ _id: 8, n: 8 }");
  move("src", "{ n: 50 }", "shard0");
  view.refresh_and_confirm("{ mode: 'incremental', changes: 1 }");
}

TEST_F(Sharded, ABuildCountsBothHoldersOfOneId) {
  view.insert("[{ _id: 8, k: 1, n: 80 }]");  // the first shard has this _id too
  view.remove("{ _id: { $gte: 12 }, n: { $ne: 99 } }");
  view.define(kSums, "batch_size = 1");
  view.refresh_and_confirm("{ mode: 'build' }");
}

TEST_F(Sharded, ARefreshReachesPastAnIdleShard) {
  view.define(kSums);
  view.refresh();
  // Each of these goes to one shard alone.
  for (const int n : {1, 99}) {
    view.remove(fmt::format("{{ n: {} }}", n));
    view.refresh("{ mode: 'incremental', changes: 1, rows_written: 1 }");
  }
}

// A shard is as silent while it reads through a long stretch of other collections' writes.
TEST_F(Sharded, ARefreshWaitsForAShardThatIsSlowToFindItsChanges) {
  view.uri += "&wtimeoutMS=5000";
  view.define(kSums);
  view.refresh();
  view.remove("{ n: 99 }");
  mongo::Client shard((mongo::Uri(two_shards().shard_uris().at(1))));
  const FailPoint slow(shard, "failCommand", "{ times: 1 }",
                       fmt::format("{{ failCommands: ['getMore'], namespace: '{}.src', failInternalCommands: "
                                   "true, blockConnection: true, blockTimeMS: 8000 }}",
                                   view.db.name()));
  view.refresh("{ mode: 'incremental', changes: 1, rows_written: 1 }");
  EXPECT_EQ(slow.turn_off(), 1);
}

class SlowShard : public Sharded {
 protected:
  SlowShard() {
    view.uri += "&wtimeoutMS=3000";
    view.define(kSums);
    view.refresh();
    view.remove("{ n: 99 }");
  }

  // The router goes on answering, with nothing, as it does while a shard reads its oplog.
  FailPoint hold_next_stream(int seconds) {
    return {shard, "failCommand", "{ times: 1 }",
            fmt::format("{{ failCommands: ['getMore'], namespace: '{}.src', failInternalCommands: true, "
                        "blockConnection: true, blockTimeMS: {} }}",
                        view.db.name(), 1000 * seconds)};
  }

  mongo::Client shard{mongo::Uri(two_shards().shard_uris().at(1))};
};

TEST_F(SlowShard, IsWaitedForOnlySoLong) {
  const FailPoint slow = hold_next_stream(36);
  view.refresh("{ mode: 'rescan', reason: 'a shard has not got through' }");
}

TEST_F(SlowShard, IsNotWaitedForAfterSigterm) {
  const FailPoint slow = hold_next_stream(10);
  const auto process = view.project.start({"run"}, {{"VIEWTIDE_LISTEN", ""}});
  poll_until("it holds the view", [&] { return !view.status()["holder"].is_nullish(); });
  process->signal(SIGTERM);
  EXPECT_TRUE(ended(process->wait(), 0));
  // A lease that had to be abandoned from outside its worker has no token.
  EXPECT_FALSE(view.db.find("_viewtide.leases").at(0)["token"].as_string().empty());
}

TEST_F(Sharded, ARestoredTargetIsNoticed) {
  view.define(kSums);
  view.refresh();
  mongo::Client primary_shard((mongo::Uri(two_shards().shard_uris().at(0))));
  const harness::Database direct(primary_shard, view.db.name());
  const harness::Dump dump = direct.dump("v");
  view.remove("{ n: 1 }");
  view.refresh("{ mode: 'incremental' }");
  direct.restore(dump);
  view.refresh("{ mode: 'rescan', reason: 'target seems to have been restored', rows_written: 1 }");
}

TEST_F(Sharded, AShardWithAnArbiterIsWarnedAbout) {
  view.define(kSums);
  EXPECT_FALSE(contains(view.project.must_run({"explain"}).out, "arbiter"));
  Cluster::Options options = test_server();
  options.shards = 1;
  Cluster cluster(options);
  const harness::Server arbiter({"--replSet", "shard0", "--shardsvr"});
  cluster.client().run("admin", js("{ setDefaultRWConcern: 1, defaultWriteConcern: { w: 1 } }"));
  mongo::Client member((mongo::Uri(cluster.shard_uris().at(0))));
  bson::Owned settings = member.run("admin", doc("replSetGetConfig", 1))["config"];
  const bson::Owned members = bson::array(
      {settings["members"].first(), doc({{"_id", 1}, {"host", arbiter.address()}, {"arbiterOnly", true}})});
  settings = bson::with(bson::with(settings, "members", members), "term", {});
  harness::eventually([&] {
    member.run("admin",
               doc("replSetReconfig", bson::with(settings, "version", settings["version"].as_int64() + 1)));
  });
  Scenario other(cluster);
  other.define(kSums);
  other.insert_numbered(0, 1);
  poll_until("the router knows of it", [&] {
    return static_cast<bool>(contains(other.project.must_run({"explain"}).out, "shard0 has an arbiter"));
  });
}

TEST_F(Sharded, TheServiceFollowsPastAnIdleShard) {
  view.define(kSums);
  const Service service = view.project.serve();
  for (int id = 1; id <= 3; ++id) {
    view.remove(fmt::format("{{ n: {} }}", id));
    ASSERT_TRUE(catches_up(view));
  }
  EXPECT_FALSE(service.has_logged("rescanning"));
}

class ShardedRandom : public testing::TestWithParam<int> {};

TEST_P(ShardedRandom, ByStream) {
  run_at_random(GetParam(), GetParam() % 4 == 0 ? "bucket" : "delta", Follow::stream, two_shards());
}

TEST_P(ShardedRandom, OnTheClock) {
  run_at_random(GetParam(), "delta", Follow::stream, two_shards(), {.clock = true});
}

INSTANTIATE_TEST_SUITE_P(Seed, ShardedRandom, testing::ValuesIn(seeds(4)), testing::PrintToStringParamName());

TEST_F(Sharded, AWriteBackOntoDocumentsOfBothShards) {
  shard("v", "n", 5);
  view.insert_numbered(0, 10, 10, "v");
  view.define(
      "[{ $group: { _id: '$k', total: { $sum: '$n' } } }, { $merge: { into: 'v', whenNotMatched: 'discard' } "
      "}]");
  view.write_back = {{"total"}};
  view.refresh("{ rows_written: 10 }");
  move("v", "{ n: 0 }", "shard1");
  view.db.update("v", js("{ _id: 1, n: 1 }"), js("{ n: 1, replaced: true }"));
  view.remove("{ k: 7 }");
  view.refresh_and_confirm("{ mode: 'incremental', rows_written: 1, rows_deleted: 1 }");
  view.project.must_run({"drop", "--delete-target", "v"});
  EXPECT_EQ(view.db.aggregate("v", js("[{ $match: { total: { $exists: false } } }]")).size(), 10U);
}

}  // namespace

}  // namespace viewtide::test

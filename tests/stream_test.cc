// What can go wrong between a write to the source and our seeing it.

#include <csignal>

#include "mongo/cursor.h"
#include "support/scenario.h"

namespace viewtide::test {
namespace {

using bson::doc;

Cluster& short_oplog() {
  static Cluster cluster(test_server(1, {"--oplogSize", "1", "--syncdelay", "1"}));
  return cluster;
}

bson::Timestamp oplog_end(const Scenario& view, int direction) {
  return mongo::find_one(view.db.client(), {"local", "oplog.rs"}, doc(),
                         doc("sort", doc("$natural", direction)))["ts"]
      .as_timestamp();
}

void write_unrelated(const Scenario& view, size_t bytes) {
  view.db.insert("unrelated", bson::array({doc("filler", std::string(bytes, 'x'))}));
}

// Writes to another collection until all that is in the oplog now has left it.
void wrap_oplog(const Scenario& view, const std::function<void()>& meanwhile) {
  const bson::Timestamp last = oplog_end(view, -1);
  harness::poll_until("the oplog has wrapped", [&] {
    write_unrelated(view, 150'000);
    view.db.client().run("admin", doc("fsync", 1));
    meanwhile();
    return oplog_end(view, 1) > last;
  });
}

TEST(Oplog, IdleRefreshesKeepTheCheckpointInside) {
  Scenario view(short_oplog());
  view.define(kSums);
  view.insert_numbered(0, 20);
  view.refresh();
  for (int wraps = 0; wraps < 2; ++wraps) wrap_oplog(view, [&] { view.refresh("{ mode: 'idle' }"); });
  view.remove("{ _id: 1 }");
  view.refresh("{ mode: 'incremental', changes: 1 }");
  EXPECT_GE(view.status()["oplog_headroom_seconds"].as_double(), 0);
}

TEST(Oplog, WrapsWhileWeAreStopped) {
  for (const std::string strategy : {"delta", "full"}) {
    Scenario view(short_oplog());
    view.define(kSums, "strategy = '" + strategy + "'");
    view.insert_numbered(0, 20);
    view.refresh();
    view.remove("{ _id: 1 }");
    wrap_oplog(view, [] {});
    view.refresh_and_confirm(strategy == "delta" ? "{ mode: 'rescan', reason: 'oplog', rows_written: 1 }"
                                                 : "{ mode: 'full', rows_written: 1 }");
  }
}

TEST(Oplog, WrapsUnderAPausedCursor) {
  Scenario view(short_oplog());
  view.define(kSums, "batch_size = 5");
  view.insert_numbered(0, 20);
  view.refresh();
  view.update("{}", "{ $inc: { n: 1 } }");
  const auto paused = view.pause_at("detected");
  ASSERT_TRUE(paused);
  wrap_oplog(view, [] {});
  paused->signal(SIGCONT);
  EXPECT_TRUE(ended(paused->wait(), 0, "rescan"));
  EXPECT_TRUE(view.exact());
}

TEST(Oplog, EveryCodeForLostHistoryMeansARescan) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 20);
  view.refresh();
  for (const int code : {286, 136, 280, 260}) {
    view.update("{ _id: 1 }", "{ $inc: { n: 1 } }");
    const FailPoint lost(
        view.db.client(), "failCommand", "{ times: 1 }",
        "{ appName: 'viewtide', failCommands: ['aggregate'], errorCode: " + std::to_string(code) + " }");
    view.refresh("{ mode: 'rescan', reason: 'oplog', rows_written: 1 }");
  }
}

// Each scan loses its snapshot, and then finds that the oplog does not reach back to it.
TEST(Oplog, WrappingDuringEveryBuildEndsWithAdvice) {
  Scenario view;
  view.define(kSums, "batch_size = 5");
  view.insert_numbered(0, 20);
  const auto process =
      view.project.start({"refresh"}, {{"VIEWTIDE_PAUSE_AT", "scan_started:*,point_moved:*"}});
  std::optional<FailPoint> fault;
  for (bool expire = true; process->wait_until_stopped(); expire = !expire) {
    fault.reset();
    fault.emplace(view.db.client(), "failCommand", "{ times: 1 }",
                  std::string("{ appName: 'viewtide', failCommands: ['aggregate'], errorCode: ") +
                      (expire ? "239 }" : "286 }"));
    write_unrelated(view, 1);
    process->signal(SIGCONT);
  }
  EXPECT_TRUE(ended(process->wait(), 1, "oplog window"));
  EXPECT_TRUE(view.db.find("v").empty());
}

TEST(Slice, ReachesPastABurstOfUnrelatedWrites) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 1);
  view.refresh();
  for (int i = 1; i <= 150; ++i) view.insert_numbered(i, i + 1);
  view.db.aggregate(
      "",
      js("[{ $documents: [{ i: { $range: [0, 50000] } }] }, { $unwind: '$i' }, { $merge: 'unrelated' }]"));
  view.insert_numbered(151, 152);
  view.refresh("{ mode: 'incremental', changes: 151 }");
}

TEST(Slice, LeavesLaterWritesToTheNextRefresh) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 10);
  view.refresh();
  view.update("{ _id: 1 }", "{ $set: { n: 100 } }");
  const auto paused = view.pause_at("slice_fixed");
  ASSERT_TRUE(paused);
  view.update("{ _id: { $in: [1, 2] } }", "{ $set: { n: 200 } }");
  paused->signal(SIGCONT);
  EXPECT_TRUE(ended(paused->wait(), 0, R"("changes": 1,)"));
  EXPECT_EQ(view.db.find("v").at(1)["sum"].as_int64(), 100);
  view.refresh("{ changes: 2 }");
}

TEST(Slice, ASourceReplacedUnderARunningRefresh) {
  for (const char* step : {"slice_fixed", "leased", "detected", "committed", "outbox_durable"}) {
    Scenario view;
    view.define(kSums, "batch_size = 5");
    view.insert_numbered(0, 20);
    view.refresh();
    view.update("{}", "{ $inc: { n: 1 } }");
    const auto paused = view.pause_at(step);
    ASSERT_TRUE(paused);
    view.db.run(js("{ drop: 'src' }"));
    view.insert_numbered(100, 105);
    paused->signal(SIGCONT);
    EXPECT_TRUE(ended(paused->wait(), 0, "rescan")) << step;
    EXPECT_TRUE(view.exact()) << step;
  }
}

TEST(Slice, ASourceDroppedUnderARunningRefreshEmptiesNothing) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 20);
  view.refresh();
  const auto paused = view.pause_at("leased", {"rebuild", "v"});
  ASSERT_TRUE(paused);
  view.db.run(js("{ drop: 'src' }"));
  paused->signal(SIGCONT);
  EXPECT_TRUE(ended(paused->wait(), 1, "does not exist"));
  EXPECT_EQ(view.db.find("v").size(), 10U);
}

TEST(Expiry, ABuildOutlivesItsSnapshot) {
  Cluster cluster(test_server(1, {"--setParameter", "minSnapshotHistoryWindowInSeconds=0"}));
  Scenario view(cluster);
  view.define(kSums, "batch_size = 100");
  view.insert_numbered(0, 1000);
  const auto paused = view.pause_at("committed:3");
  ASSERT_TRUE(paused);
  const bson::Owned then =
      doc({{"find", "src"},
           {"limit", 1},
           {"readConcern", doc({{"level", "snapshot"}, {"atClusterTime", oplog_end(view, -1)}})}});
  harness::poll_until("the snapshot has expired", [&] {
    view.update("{ _id: { $in: [5, 350, 995] } }", "{ $inc: { n: 1, k: 1 } }");
    try {
      view.db.run(then);
      return false;
    } catch (const mongo::Error& error) {
      return error.fault() == mongo::Fault::read_expired;
    }
  });
  cluster.client().run("admin", js("{ setParameter: 1, minSnapshotHistoryWindowInSeconds: 300 }"));
  paused->signal(SIGCONT);
  const Exited exited = paused->wait();
  ASSERT_TRUE(ended(exited, 0, "build"));
  EXPECT_TRUE(view.exact());
  EXPECT_LE(harness::json_lines(exited).at(0)["documents_read"].as_int64(), 1003);
}

TEST(Expiry, ALostCursorIsNotTheEndOfTheData) {
  Scenario view;
  view.define("[{ $set: { filler: { $range: [0, 30000] } } }]");
  view.insert_numbered(0, 60);  // more than one reply holds
  {
    const FailPoint lost = fail_command(view.db.client(), "getMore", 43);
    view.refresh("{ mode: 'build', rows_written: 60 }");
  }
  for (const int code : {43, 239}) {
    const FailPoint lost = fail_command(view.db.client(), "getMore", code);
    EXPECT_TRUE(ended(view.project.run({"verify"}), 0, "exact, 60 rows"));
  }
  view.define("[]", "batch_size = 7");
  view.refresh();
  view.update("{}", "{ $inc: { n: 1 } }");
  const FailPoint lost = fail_command(view.db.client(), "getMore", 43, 2);
  view.refresh("{ mode: 'incremental', changes: 60 }");
}

TEST(Errors, PassingOnesAreRetried) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 20);
  view.refresh();
  for (const std::string command : {"aggregate", "find", "update", "findAndModify", "commitTransaction"}) {
    for (const char* failure : {"errorCode: 189", "closeConnection: true"}) {
      view.update("{}", "{ $inc: { n: 1 } }");
      const FailPoint fault(view.db.client(), "failCommand", "{ times: 2 }",
                            "{ appName: 'viewtide', failCommands: ['" + command + "'], " + failure + " }");
      view.refresh("{ mode: 'incremental' }");
    }
  }
}

TEST(Errors, AnUnconfirmedWriteIsNoSuccess) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 20);
  view.refresh();
  for (const std::string command : {"update", "commitTransaction"}) {
    view.update("{}", "{ $inc: { n: 1 } }");
    const FailPoint fault(view.db.client(), "failCommand", "'alwaysOn'",
                          "{ appName: 'viewtide', failCommands: ['" + command +
                              "'], writeConcernError: { code: 64, errmsg: 'late' } }");
    EXPECT_TRUE(ended(view.project.run({"refresh"}), 1, "majority"));
    view.db.remove("_viewtide.leases", js("{}"));
  }
  view.refresh();
}

TEST(Errors, ATransactionThatIsTooLargeIsHalved) {
  Scenario view;
  view.define("[]");
  view.insert_numbered(0, 1);
  view.refresh();
  view.insert_numbered(1, 101);
  const FailPoint large = fail_command(view.db.client(), "insert", 388, 2, view.db.name() + ".v");
  view.refresh("{ rows_written: 100 }");
  const auto inserts =
      view.db.aggregate("system.profile", js("[{ $match: { ns: /\\.v$/, ninserted: { $gt: 1 } } }]"));
  ASSERT_EQ(inserts.size(), 4U);
  EXPECT_EQ(inserts[0]["ninserted"].as_int64(), 25);
}

TEST(Size, LargeKeysAndDocumentsAreBatchedByBytes) {
  Scenario view;
  view.define(
      "[{ $group: { _id: '$_id', size: { $max: { $strLenBytes: '$text' } } } }, { $set: { seen: true } }]");
  view.db.run(js("{ create: 'src' }"));
  view.refresh();
  // 40 MB of keys, which no single command or reply can hold.
  for (int i = 0; i < 400; ++i) {
    view.db.insert(
        "src", bson::array({doc({{"_id", std::to_string(i) + std::string(100'000, 'k')}, {"text", "x"}})}));
  }
  view.refresh("{ mode: 'incremental', rows_written: 400 }");
  EXPECT_TRUE(ended(view.project.run({"rebuild", "v", "--json"}), 0, R"("rows_written": 0)"));
}

TEST(Size, FindingABrokenDocumentTakesFewQueries) {
  Scenario view;
  view.define("[{ $group: { _id: '$k', sum: { $sum: { $divide: [1, '$n'] } } } }]");
  view.insert_numbered(1, 2);
  view.refresh();
  view.insert_numbered(-6000, 1);
  view.insert_numbered(2, 2000);
  view.take_work();
  EXPECT_TRUE(ended(view.project.run({"refresh"}), 1, "document with _id 0:"));
  EXPECT_LE(view.take_work().source_queries, 25);
}

}  // namespace
}  // namespace viewtide::test

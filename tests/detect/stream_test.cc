// What can go wrong between a write to the source and our seeing it.

#include <fmt/core.h>

#include <csignal>

#include "mongo/cursor.h"
#include "support/serving.h"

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

// The throttle makes a rescan dear, which on a busy machine could otherwise be the quicker way.
TEST(Slice, ReachesPastABurstOfUnrelatedWrites) {
  Scenario view;
  view.define(kSums, "max_documents_per_second = 2");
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

// The target and its record are in another database, and so outlive the source's. With a join, the stream is
// of the whole database, where a rename has the source's name only in `to`.
class Replacement : public testing::TestWithParam<bool> {
 protected:
  Replacement() {
    view.target_db = &targets;
    view.define(GetParam() ? "[{ $lookup: { from: 'other', localField: 'k', foreignField: '_id', as: 'o' } }]"
                           : kSums,
                fmt::format("batch_size = 5\ntarget = {{ db = '{}', collection = 'v' }}", targets.name()));
    view.insert_numbered(0, 10, 10, "other");
    view.insert_numbered(0, 20);
    view.refresh();
  }

  // Leaves a source that has none of the old one's documents.
  void replace_by(const std::string& way) {
    first_id += 100;
    if (way == "rename") {
      view.insert_numbered(first_id, first_id + 20, 7, "next");
      view.db.client().run("admin", doc({{"renameCollection", view.db.name() + ".next"},
                                         {"to", view.db.name() + ".src"},
                                         {"dropTarget", true}}));
      return;
    }
    view.db.run(way == "drop" ? doc("drop", "src") : doc("dropDatabase", 1));
    if (way == "dropDatabase") view.insert_numbered(0, 10, 10, "other");
    view.insert_numbered(first_id, first_id + 20, 5);
  }

  static constexpr std::string_view kNoticed = "{ mode: 'rescan', reason: 'source was replaced' }";
  const Words ways{"drop", "rename", "dropDatabase"};
  Scenario view;
  const harness::Database targets{view.db.client(), view.db.name() + "_views"};
  int first_id = 0;
};

TEST_P(Replacement, BetweenRefreshes) {
  for (const std::string& way : ways) {
    SCOPED_TRACE(way);
    replace_by(way);
    view.refresh_and_confirm(kNoticed);
  }
}

TEST_P(Replacement, UnderARunningRefresh) {
  for (const std::string& way : ways) {
    SCOPED_TRACE(way);
    view.update("{}", "{ $inc: { n: 1 } }");
    const auto paused = view.pause_at("detected");
    ASSERT_TRUE(paused);
    replace_by(way);
    paused->signal(SIGCONT);
    const Exited exited = paused->wait();
    ASSERT_TRUE(ended(exited, 0));
    EXPECT_TRUE(has_fields(harness::json_lines(exited).at(0), js(kNoticed)));
    EXPECT_TRUE(view.exact());
  }
}

TEST_P(Replacement, UnderTheService) {
  const Service service = view.project.serve();
  poll_until("the service holds the view",
             [&] { return metric(service, R"(viewtide_lease_held{view="v"})") == 1; });
  const auto rescans = [&] { return metric(service, R"(viewtide_rescans_total{cause="source",view="v"})"); };
  for (const std::string& way : ways) {
    SCOPED_TRACE(way);
    const double before = rescans();
    replace_by(way);
    poll_until("it has rescanned after the " + way, [&] { return rescans() > before; });
    view.update("{}", "{ $inc: { n: 1 } }");
    ASSERT_TRUE(catches_up(view));
  }
}

INSTANTIATE_TEST_SUITE_P(Joined, Replacement, testing::Bool(), testing::PrintToStringParamName());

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

TEST(Expiry, AFullRunOutlivesItsCursorAndItsSnapshot) {
  for (const int code : {43, 239}) {
    Scenario view;
    view.define("[{ $set: { filler: { $range: [0, 30000] } } }]", "strategy = 'full'");
    view.insert_numbered(0, 60);  // more than one reply holds
    const FailPoint lost = fail_command(view.db.client(), "getMore", code);
    view.refresh("{ mode: 'full', rows_written: 60 }");
    EXPECT_EQ(lost.turn_off(), 1) << code;
  }
}

}  // namespace
}  // namespace viewtide::test

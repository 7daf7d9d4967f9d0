// Kills the real process at each step of a refresh. Whatever is written meanwhile, the next refresh is exact.

#include <fmt/core.h>

#include <csignal>

#include "harness/feed_replica.h"
#include "support/scenario.h"

namespace viewtide::test {
namespace {

constexpr std::string_view kGroups = R"([
  { $group: { _id: '$k', sum: { $sum: '$n' }, max: { $max: '$n' } } },
  { $set: { half: { $divide: ['$sum', 2] } } },
])";

// Kills `command` at the first, second, ... visit of each step, until it gets through without visiting it
// again. `prepare` and `disturb` run before and after each kill.
void kill_everywhere(Scenario& view, const Words& steps, const Words& command,
                     const std::function<void()>& prepare, const std::function<void()>& disturb,
                     std::string_view next_report = "{}") {
  constexpr int kMostVisits = 3;
  for (const std::string& step : steps) {
    for (int visit = 1; visit <= kMostVisits; ++visit) {
      SCOPED_TRACE(step + ":" + std::to_string(visit));
      prepare();
      if (!view.pause_at(step + ":" + std::to_string(visit), command)) {
        EXPECT_GT(visit, 1) << "the step was never reached";
        break;
      }
      disturb();
      view.refresh(next_report);
      ASSERT_FALSE(testing::Test::HasFailure());
    }
  }
}

const Words kIncrementalSteps{"slice_fixed",    "leased",       "detected",       "evaluated",
                              "committed",      "propagated",   "outbox_durable", "rows_sent",
                              "rows_committed", "checkpointed", "outbox_cleared"};

TEST(Crash, DuringAnIncrementalRefresh) {
  Scenario view;
  view.define(kGroups, "batch_size = 4");
  view.insert_numbered(0, 40);
  view.refresh();
  int next = 40;
  const auto write = [&] {
    view.update("{ _id: { $mod: [4, 1] } }",
                "[{ $set: { n: { $add: ['$n', 1] }, k: { $mod: [{ $add: ['$k', 1] }, 13] } } }]");
    view.remove("{ _id: " + std::to_string(next - 40) + " }");
    view.insert_numbered(next, next + 1);
    ++next;
  };
  kill_everywhere(view, kIncrementalSteps, {"refresh"}, write, write, "{ mode: 'incremental' }");
}

// A row goes A, B, crash, A. If B reached the target, A must be written again though it looks unchanged.
TEST(Crash, ARowThatChangesBack) {
  Scenario view;
  view.define(kGroups, "batch_size = 4");
  view.insert_numbered(0, 10);
  view.refresh();
  kill_everywhere(
      view, kIncrementalSteps, {"refresh"}, [&] { view.update("{}", "{ $inc: { n: 1 } }"); },
      [&] { view.update("{}", "{ $inc: { n: -1 } }"); }, "{ mode: 'incremental' }");
}

// Rows go to and fro, so an entry that is lost or repeated shows in the next one's `before`.
TEST(Crash, AFeedHasEachChangeOnce) {
  for (const std::string strategy : {"delta", "full"}) {
    SCOPED_TRACE(strategy);
    Scenario view;
    view.define(kGroups, "batch_size = 4\nfeed = '1d'\nstrategy = '" + strategy + "'");
    view.insert_numbered(0, 10);
    view.refresh();
    harness::FeedReplica replica(view.db, {});

    const auto write = [&](int step) {
      return [&, step] {
        replica.replay();
        view.update("{}", fmt::format("{{ $inc: {{ n: {}, k: {} }} }}", 3 * step, step));
      };
    };
    kill_everywhere(view, {"leased", "rows_compared", "rows_sent", "rows_committed", "checkpointed"},
                    {"refresh"}, write(1), write(-1));
    if (strategy == "delta") {
      kill_everywhere(view, {"outbox_durable", "rows_committed", "outbox_cleared"}, {"rebuild", "v"},
                      write(1), write(-1));
    }
    view.update("{ _id: 3 }", "{ $inc: { n: 1 } }");
    replica.replay();
    view.refresh();
    EXPECT_EQ(replica.replay().size(), 1);
  }
}

// The application writes to the same documents before and after each kill. Its `visits` must all be there at
// the end.
TEST(Crash, DuringAWriteBack) {
  for (const std::string strategy : {"delta", "bucket", "full"}) {
    SCOPED_TRACE(strategy);
    Scenario view;
    view.db.run(js("{ create: 'src', changeStreamPreAndPostImages: { enabled: true } }"));
    view.define("[{ $group: { _id: '$k', sum: { $sum: '$n' } } }, { $merge: 'v' }]",
                "batch_size = 4\nstrategy = '" + strategy + "'");
    view.write_back = {{"sum"}};
    view.numbers = Numbers::by_value;
    view.insert_numbered(0, 40);
    view.insert_numbered(0, 5, 10, "v");
    view.db.insert("v", js("[{ _id: 'counter', visits: 0 }]"));
    view.refresh();
    int rounds = 0;
    const auto write = [&] {
      view.update("{ _id: { $mod: [2, 1] } }",
                  "[{ $set: { n: { $add: ['$n', 1] }, k: { $mod: [{ $add: ['$k', 1] }, 13] } } }]");
      view.db.update("v", bson::doc("_id", rounds++ % 5), js("{ replaced: true }"));
      view.db.update("v", js("{ _id: 'counter' }"), js("{ $inc: { visits: 1, sum: 1 } }"));
    };
    // A killed worker's transaction holds its documents until the next takes the lease.
    kill_everywhere(view, {"rows_sent"}, {"refresh"}, write, [] {});
    kill_everywhere(view, {"leased", "rows_compared", "checkpointed"}, {"refresh"}, write, write);
    if (strategy == "delta") {
      kill_everywhere(view, {"committed", "outbox_durable", "rows_committed", "outbox_cleared"}, {"refresh"},
                      write, write);
    }
    EXPECT_EQ(bson::to_text(view.db.find("v").back()),
              "{ _id: 'counter', visits: " + std::to_string(rounds) + " }");
  }
}

// The clock goes to and fro, so a row that was dirtied and not read again would show.
TEST(Crash, OnTheClockInFacetsUnderACollation) {
  Scenario view;
  view.db.run(js("{ create: 'src', collation: { locale: 'en', strength: 2 } }"));
  view.define(R"([
    { $match: { $expr: { $gte: [{ $toDate: { $toLong: '$n' } }, '$$NOW'] } } },
    { $facet: {
      sums: [{ $sort: { _id: 1 } }, { $group: { _id: '$name', n: { $sum: '$n' } } }, { $sort: { _id: 1 } }],
      rest: [{ $sort: { name: 1, _id: 1 } }, { $skip: 2 }],
    } },
  ])",
              "batch_size = 4");
  view.insert_numbered(0, 30);
  int round = 0;
  const auto write = [&] {
    view.project.set_now(Date(Duration(++round * 7 % 25)));
    view.update("{ _id: { $mod: [6, " + std::to_string(round % 6) + "] } }",
                "[{ $set: { name: { $arrayElemAt: [['a', 'B', 'A', 'b'], { $mod: [{ $add: ['$n', " +
                    std::to_string(round) + "] }, 4] }] } } }]");
  };
  write();
  view.refresh();
  kill_everywhere(
      view,
      {"detected", "clock_moved", "committed", "caught_up", "propagated", "outbox_durable", "rows_sent"},
      {"refresh"}, write, write, "{ mode: 'incremental' }");
}

TEST(Crash, DuringABuild) {
  Scenario view;
  view.define(kGroups, "batch_size = 4");
  view.insert_numbered(0, 20);
  const auto forget = [&] { view.project.must_run({"drop", "--delete-target", "v"}); };
  const auto write = [&] { view.update("{ _id: { $in: [0, 7, 19] } }", "{ $inc: { n: 3, k: 1 } }"); };
  kill_everywhere(view,
                  {"leased", "evaluated", "committed", "propagated", "outbox_durable", "staged", "renamed",
                   "checkpointed", "outbox_cleared"},
                  {"refresh"}, forget, write);
  const bson::Owned stagings = view.db.run(js("{ listCollections: 1, filter: { name: /staging/ } }"));
  EXPECT_TRUE(stagings["cursor"]["firstBatch"].empty());
}

TEST(Crash, ABuildGoesOnWhereItStopped) {
  Scenario view;
  view.define(kGroups, "batch_size = 100");
  view.insert_numbered(0, 1000);
  ASSERT_TRUE(view.pause_at("committed:6"));
  EXPECT_TRUE(has_fields(view.status(), js("{ state: 'building' }")));

  // Two of each kind of write: one behind the scan, and one ahead of it.
  view.update("{ _id: { $in: [10, 900] } }", "{ $inc: { n: 5 } }");
  view.update("{ _id: { $in: [11, 901] } }", "{ $set: { k: 'moved' } }");
  view.remove("{ _id: { $in: [599, 600] } }");
  view.insert("[{ _id: -1, k: 1, n: 1 }, { _id: 'last', k: 1, n: 1 }]");
  view.refresh_and_confirm("{ mode: 'build', documents_read: 404 }");
}

// The rebuild replaces every key. Readers must never find the view empty, and what its owner added must stay.
void kill_while_rescanning(Scenario& view, const std::function<void(const std::string&)>& define_with_key,
                           const Words& steps) {
  view.db.run(js("{ create: 'v', validator: { n: { $gte: 0 } } }"));
  view.db.run(js("{ createIndexes: 'v', indexes: [{ key: { n: 1 }, name: 'theirs' }] }"));
  const auto target = [&] {
    return bson::to_text(view.db.run(js("{ listCollections: 1, filter: { name: 'v' } }"))["cursor"]) +
           bson::to_text(view.db.run(js("{ listIndexes: 'v' }"))["cursor"]);
  };
  const std::string before = target();
  view.insert_numbered(0, 6);
  int offset = 0;
  const auto edit = [&] { define_with_key("{ $add: ['$_id', " + std::to_string(offset += 100) + "] }"); };
  edit();
  view.refresh();
  kill_everywhere(view, steps, {"rebuild", "v"}, edit, [&] { EXPECT_GE(view.db.find("v").size(), 6U); });
  EXPECT_EQ(target(), before);
}

TEST(Crash, DuringARescanInPlace) {
  Scenario view;
  kill_while_rescanning(
      view,
      [&](const std::string& key) { view.define("[{ $set: { _id: " + key + " } }]", "batch_size = 3"); },
      {"leased", "scan_started", "evaluated", "committed", "outbox_durable", "rows_sent", "rows_committed",
       "checkpointed", "outbox_cleared"});
}

void kill_while_regrouping(const std::string& strategy, const Words& steps) {
  Scenario view;
  view.db.run(js("{ create: 'src', changeStreamPreAndPostImages: { enabled: true } }"));
  const auto define = [&](const std::string& key) {
    view.define("[{ $group: { _id: " + key + ", n: { $sum: '$n' } } }]",
                "batch_size = 3\nstrategy = '" + strategy + "'");
  };
  kill_while_rescanning(view, define, steps);
}

TEST(Crash, DuringARescanOfBucketsInPlace) {
  kill_while_regrouping("bucket", {"leased", "merging", "merged", "rows_sent", "written", "checkpointed"});
}

TEST(Crash, DuringAFullRebuildInPlace) {
  kill_while_regrouping("full", {"leased", "evaluated", "rows_sent", "rows_committed", "checkpointed"});
}

TEST(Crash, DuringAFullRefresh) {
  Scenario view;
  view.define(kGroups, "batch_size = 4\nstrategy = 'full'");
  view.insert_numbered(0, 10);
  view.refresh();
  kill_everywhere(
      view, {"leased", "evaluated", "rows_sent", "rows_committed", "checkpointed"}, {"refresh"},
      [&] { view.update("{}", "{ $inc: { n: 1 } }"); }, [] {});
}

// The source has not changed, but the target is no longer what the old definition gave.
TEST(Crash, AnEditIsUndoneHalfWay) {
  for (const std::string strategy : {"delta", "full"}) {
    Scenario view;
    const std::string settings = "batch_size = 2\nstrategy = '" + strategy + "'";
    view.insert_numbered(0, 10);
    view.define("[]", settings);
    view.refresh();
    view.define("[{ $set: { edited: true } }]", settings);
    ASSERT_TRUE(view.pause_at("rows_committed:2"));
    view.define("[]", settings);
    view.refresh("{ rows_written: 4 }");
  }
}

// Hard deletes, moves and edits, with each way of following them that is not `delta` on a stream.
void kill_while_following(Cluster& cluster, const std::string& settings, const Words& steps) {
  Scenario view(cluster);
  if (!contains(settings, "[sources")) {
    view.db.run(js("{ create: 'src', changeStreamPreAndPostImages: { enabled: true } }"));
  }
  view.define(kGroups, "batch_size = 4\n" + settings);
  view.insert_numbered(0, 60, 30);
  view.update("{}", "{ $currentDate: { at: true } }");
  view.refresh();
  int round = 0;
  const auto write = [&] {
    view.update("{ _id: { $gte: 50 } }",
                "[{ $set: { n: { $add: ['$n', 1] }, k: { $add: ['$k', 7] }, at: '$$NOW' } }]");
    view.remove("{ _id: " + std::to_string(round++) + " }");
  };
  kill_everywhere(view, steps, {"refresh"}, write, write, "{ mode: 'incremental' }");
}

constexpr const char* kStamped = "[sources.src]\nwatermark = 'at'\nlookback = '0s'\nsweep = 'always'";
const Words kBucketSteps{"leased", "detected", "rows_sent", "merging", "merged", "written", "checkpointed"};

TEST(Crash, UnderAWatermark) {
  kill_while_following(replica_set(), kStamped, kIncrementalSteps);
  kill_while_following(standalone(), kStamped, kIncrementalSteps);
}

TEST(Crash, WhileWritingBuckets) {
  kill_while_following(replica_set(), "strategy = 'bucket'", kBucketSteps);
  kill_while_following(standalone(), std::string("strategy = 'bucket'\n") + kStamped, kBucketSteps);
}

TEST(Crash, WhileBuildingBuckets) {
  Scenario view;
  view.db.run(js("{ create: 'src', changeStreamPreAndPostImages: { enabled: true } }"));
  view.define(kGroups, "strategy = 'bucket'");
  view.insert_numbered(0, 20);
  kill_everywhere(
      view, {"merging", "merged", "renamed", "checkpointed"}, {"refresh"},
      [&] {
        view.project.must_run({"drop", "--delete-target", "v"});
      },
      [&] { view.update("{ _id: 0 }", "{ $inc: { k: 100 } }"); });
}

// With this many accumulators, a few thousand groups fill the cache.
TEST(Crash, WhileGroupsThatOutgrowMemoryWaitInTheStore) {
  std::string padding;
  for (int i = 0; i < 200; ++i) padding += ", unused" + std::to_string(i) + ": { $sum: 1 }";
  Scenario view;
  view.define("[{ $group: { _id: '$k', sum: { $sum: '$n' }, most: { $max: '$n' }, last: { $last: '$n' }" +
                  padding + " } }, { $project: { sum: 1, most: 1, last: 1 } }]",
              "batch_size = 1000");
  view.insert_numbered(0, 16'000, 8000);
  int round = 0;
  for (const char* step : {"committed:6", "committed:6", "caught_up"}) {
    SCOPED_TRACE(step);
    ASSERT_TRUE(view.pause_at(step));
    const std::string remainder = std::to_string(++round);
    view.update("{ _id: { $mod: [20, " + remainder + "] } }", "{ $inc: { n: -20000, k: 1 } }");
    view.remove("{ _id: { $mod: [30, " + remainder + "] } }");
  }
  view.refresh_and_confirm("{ mode: 'build' }");
  view.update("{}", "{ $inc: { k: 3 } }");
  view.refresh_and_confirm();
}

void insert_5000_in_one_transaction(const Scenario& view, int from) {
  mongo::Transaction transaction(view.db.client());
  bson::ArrayBuilder documents;
  for (int i = from; i < from + 5000; ++i) documents.add(bson::doc({{"_id", i}, {"k", i % 250}, {"n", i}}));
  transaction.run(view.db.name(), bson::doc({{"insert", "src"}, {"documents", documents.finish()}}));
  transaction.commit();
}

TEST(Crash, InsideOneLargeTransaction) {
  Scenario view;
  view.define(kGroups, "batch_size = 100");
  view.insert_numbered(-1, 0);
  view.refresh();
  insert_5000_in_one_transaction(view, 0);
  // Each run goes on from the last, so the commits add up to 49 of the 50.
  for (const char* step : {"detected:2", "evaluated:7", "committed:20", "committed:23", "propagated",
                           "outbox_durable", "rows_sent", "rows_committed"}) {
    ASSERT_TRUE(view.pause_at(step)) << step;
  }
  view.refresh_and_confirm("{ mode: 'incremental' }");
}

// So many keys leave their queue as a range, and only after the commit of what they caused.
TEST(Crash, WhileManyRowsArePassedOn) {
  Scenario view;
  view.define(
      "[{ $lookup: { from: 'kinds', localField: 'k', foreignField: '_id', as: 'kind' } }, "
      "{ $unwind: '$kind' }, { $group: { _id: '$kind.n', rows: { $sum: 1 }, total: { $sum: '$n' } } }]",
      "batch_size = 12_000");
  view.insert_numbered(0, 36'000);
  view.insert_numbered(0, 10, 10, "kinds");
  const auto change_kinds = [&](const char* filter) {
    view.db.update("kinds", js(filter), js("{ $inc: { n: 100 } }"));
  };
  ASSERT_TRUE(view.pause_at("propagated:2"));
  view.refresh();
  change_kinds("{}");
  ASSERT_TRUE(view.pause_at("propagated:2"));
  change_kinds("{ _id: 3 }");  // some of its rows lie in the range that was erased
  view.refresh_and_confirm("{ mode: 'incremental' }");
}

TEST(Crash, BeforeAndAfterOneLargeTransaction) {
  Scenario view;
  view.define(kGroups, "batch_size = 100");
  view.insert_numbered(-1, 0);
  view.refresh();
  int from = 0;
  for (const char* step : {"slice_fixed", "leased", "checkpointed", "outbox_cleared"}) {
    SCOPED_TRACE(step);
    insert_5000_in_one_transaction(view, from);
    from += 5000;
    ASSERT_TRUE(view.pause_at(step));
    view.refresh("{ reason: null }");  // so it was no rescan
  }
}

TEST(Crash, ReadersSeeASmallSliceWholeOrNotAtAll) {
  Scenario view;
  view.define(kGroups);
  view.insert_numbered(0, 10);
  view.refresh();
  const auto before = view.db.find("v");
  view.update("{}", "{ $inc: { k: 5 } }");
  const auto paused = view.pause_at("rows_sent");
  ASSERT_TRUE(paused);
  EXPECT_TRUE(view.db.find("v") == before);
  paused->signal(SIGCONT);
  EXPECT_TRUE(ended(paused->wait(), 0));
  EXPECT_TRUE(view.exact());
}

}  // namespace
}  // namespace viewtide::test

// Watermarks and buckets under kills, live writes and second workers.

#include <fmt/core.h>

#include <csignal>

#include "support/scenario.h"

namespace viewtide::test {
namespace {

using bson::doc;

constexpr std::string_view kSumsAndCounts =
    "[{ $group: { _id: '$k', sum: { $sum: '$n' }, count: { $sum: 1 } } }]";

std::string stamped(std::string_view strategy, std::string_view more = "") {
  return fmt::format(
      "strategy = '{}'\nbatch_size = 50\n{}\n[sources.src]\nwatermark = 'at'\nlookback = '0s'\nsweep = "
      "'never'",
      strategy, more);
}

void keep_pre_images(const Scenario& view) {
  view.db.run(js("{ create: 'src', changeStreamPreAndPostImages: { enabled: true } }"));
}

// Several pages of documents that share a few stamps, edits during the run, and a kill midway.
TEST(Acceptance, EveryDocumentIsAccountedForOnce) {
  for (Cluster* cluster : {&replica_set(), &standalone()}) {
    for (const std::string strategy : {"delta", "bucket"}) {
      SCOPED_TRACE(strategy);
      Scenario view(*cluster);
      view.define("[{ $group: { _id: '$_id', count: { $sum: 1 }, n: { $sum: '$n' } } }]", stamped(strategy));
      view.insert("[{ _id: -1, n: 0, at: ISODate('2023-01-01') }]");
      view.refresh();
      view.insert_numbered(0, 400);
      view.update("{ _id: { $gte: 0 } }",
                  "[{ $set: { at: { $add: [ISODate('2024-01-01'), { $mod: ['$n', 3] }] } } }]");

      const auto running = view.pause_at(strategy == "delta" ? "committed:3" : "merged:3");
      ASSERT_TRUE(running);
      view.update("{ _id: { $in: [0, 200, 398] } }", "{ $inc: { n: 1000 }, $currentDate: { at: true } }");
      view.insert("[{ _id: 400, n: 400, at: ISODate('2024-01-01T00:00:00.002Z') }]");
      running->signal(SIGCONT);
      ASSERT_TRUE(ended(running->wait(), 0));

      view.update("{ _id: { $mod: [2, 1] } }", "{ $inc: { n: 1 }, $currentDate: { at: true } }");
      const bson::Owned checkpoint = view.status()["checkpoint"];
      ASSERT_TRUE(view.pause_at(strategy == "delta" ? "rows_committed:2" : "merged:2"));
      EXPECT_EQ(bson::to_text(view.status()["checkpoint"]), bson::to_text(checkpoint));

      view.refresh_and_confirm("{ mode: 'incremental' }");
      EXPECT_EQ(bson::to_text(
                    view.db.aggregate("v", js("[{ $group: { _id: '$count', rows: { $sum: 1 } } }]")).at(0)),
                "{ _id: 1, rows: 402 }");
    }
  }
}

TEST(Watermark, ATransactionThatCommitsAfterALaterStamp) {
  Scenario view;
  view.define(kSumsAndCounts, "[sources.src]\nwatermark = 'at'");
  view.insert("[{ _id: 0, k: 0, n: 1, at: ISODate('2024-01-01T11:00:00Z') }]");
  view.refresh();
  mongo::Client other(mongo::Uri(view.uri + "&appName=harness"));
  mongo::Transaction slow(other);
  slow.run(view.db.name(),
           js("{ insert: 'src', documents: [{ _id: 1, k: 1, n: 1, at: ISODate('2024-01-01T12:00:00Z') }] }"));
  view.insert("[{ _id: 2, k: 2, n: 1, at: ISODate('2024-01-01T12:00:05Z') }]");
  view.refresh("{ rows_written: 1 }");
  slow.commit();
  view.refresh_and_confirm("{ mode: 'incremental', rows_written: 1 }");
}

TEST(Watermark, TheOldFieldsMarkDoesNotSurviveACrashInTheRescan) {
  for (const auto& [strategy, step] : {std::pair("delta", "rows_committed"), std::pair("bucket", "merged")}) {
    Scenario view;
    const std::string settings =
        fmt::format("strategy = '{}'\nbatch_size = 2\n[sources.src]\nwatermark = ", strategy);
    view.insert_numbered(0, 10);
    view.update("{}", "{ $set: { old: 1000 } }");
    view.define(kSumsAndCounts, settings + "'old'");
    view.refresh();
    view.insert_numbered(10, 20);
    view.define(kSumsAndCounts, settings + "'n'");
    ASSERT_TRUE(view.pause_at(step));
    view.refresh();
    view.insert_numbered(20, 21);
    view.refresh("{ mode: 'incremental', rows_written: 1 }");
  }
}

TEST(Watermark, ALostCursorEndsNeitherASliceNorASweep) {
  Scenario view;
  view.define(kSumsAndCounts, "batch_size = 20\n[sources.src]\nwatermark = 'n'\nsweep = 'always'");
  view.insert_numbered(0, 100);
  view.refresh();
  view.insert_numbered(100, 200);
  {
    const FailPoint lost = fail_command(view.db.client(), "getMore", 43, 2);
    view.refresh("{ mode: 'incremental' }");
  }
  view.remove("{ _id: { $in: [3, 150] } }");
  const FailPoint lost = fail_command(view.db.client(), "getMore", 239, 2);
  view.refresh("{ mode: 'incremental', rows_written: 2 }");
}

// The slice is one document, so that the only cursor to need a second batch is the sweep's.
TEST(Watermark, ASweepOutlivesItsCursorAndItsSnapshot) {
  Scenario view;
  view.define(kSumsAndCounts, "batch_size = 20\n[sources.src]\nwatermark = 'n'\nsweep = 'always'");
  view.insert_numbered(0, 100);
  view.refresh();
  int id = 0;
  for (const int code : {43, 239}) {
    ++id;
    view.remove(fmt::format("{{ _id: {{ $in: [{}, {}] }} }}", id, id + 85));
    const FailPoint lost = fail_command(view.db.client(), "getMore", code, 2);
    view.refresh("{ mode: 'incremental', rows_written: 2, rows_deleted: 0 }");
    EXPECT_EQ(lost.turn_off(), 2) << code;
  }
}

TEST(Buckets, ABuildAndASweepOutliveTheirCursors) {
  Scenario view;
  view.define(
      "[{ $group: { _id: '$k', sum: { $sum: '$n' } } }, { $set: { filler: { $range: [0, 30000] } } }]",
      "strategy = 'bucket'\n[sources.src]\nwatermark = 'n'\nsweep = 'always'");
  view.insert_numbered(0, 60, 60);  // more than one reply holds
  const auto refresh_losing_a_cursor = [&](std::string_view fields) {
    const FailPoint lost = fail_command(view.db.client(), "getMore", 43);
    view.refresh(fields);
    EXPECT_EQ(lost.turn_off(), 1);
  };
  refresh_losing_a_cursor("{ mode: 'build', rows_written: 60 }");
  view.remove("{ _id: 57 }");
  refresh_losing_a_cursor("{ mode: 'incremental', rows_deleted: 1 }");
}

TEST(Backfill, GoesOnWhereItStoppedAndLeavesTheMarkAlone) {
  for (const std::string strategy : {"delta", "bucket"}) {
    Scenario view;
    view.define(kSumsAndCounts, stamped(strategy, "time_field = 'day'"));
    view.insert_numbered(0, 200, 200);
    view.update("{}", "[{ $set: { day: '$n', at: 0 } }]");
    view.insert("[{ _id: 'latest', k: 0, at: 1 }]");
    view.refresh();
    view.update("{ at: 0 }", "{ $inc: { n: 1 } }");
    const Words backfill{"backfill", "v", "--from", "0", "--to", "200", "--json"};
    ASSERT_TRUE(view.pause_at("leased:3", backfill));
    EXPECT_TRUE(ended(view.project.run({"status"}), 0, "a backfill stopped at 100"));
    EXPECT_TRUE(ended(view.project.run({"refresh"}), 0));
    EXPECT_TRUE(has_fields(harness::json_lines(view.project.must_run(backfill)).at(0),
                           js("{ rows_written: 100, documents_read: 102 }")));
    EXPECT_TRUE(view.exact());
    EXPECT_TRUE(has_fields(view.status(), js("{ checkpoint: 'mark: 1' }")));
    EXPECT_FALSE(contains(view.project.must_run({"status"}).out, "backfill"));
  }
}

TEST(MergeFences, OneThatIsSentLateFailsAsItStarts) {
  Scenario view;
  keep_pre_images(view);
  view.top_settings = "lease = '1s'";
  view.define(kSumsAndCounts, "strategy = 'bucket'");
  view.insert_numbered(0, 10);
  view.refresh();
  view.insert_numbered(10, 12);
  const auto sleeper = view.pause_at("merging");
  ASSERT_TRUE(sleeper);
  ASSERT_TRUE(ended(view.take_over(), 0));
  // Were the late $merge to run, it would publish this.
  view.insert_numbered(20, 22);
  const auto rows = view.db.find("v");
  sleeper->signal(SIGCONT);
  EXPECT_TRUE(ended(sleeper->wait(), 4, "another worker"));
  EXPECT_TRUE(view.db.find("v") == rows);
}

TEST(MergeFences, OneThatRunsOnAfterItsWorkerNeverLandsLast) {
  Scenario view;
  keep_pre_images(view);
  view.define(kSumsAndCounts, "strategy = 'bucket'");
  view.insert_numbered(0, 10);
  view.refresh();
  view.insert("[{ _id: 'brief', k: 'brief', n: 1 }]");
  const auto merges = [&] {
    return harness::Database(view.db.client(), "admin")
        .aggregate(
            "",
            js("[{ $currentOp: { allUsers: true } }, { $match: { 'command.comment': /^viewtide merge/ } }]"));
  };
  std::optional<FailPoint> hang;
  hang.emplace(view.db.client(), "hangWhileBuildingDocumentSourceMergeBatch", "'alwaysOn'",
               "{ shouldCheckForInterrupt: true }");
  {
    const auto doomed = view.project.start({"refresh"});
    harness::poll_until("the $merge has read its rows", [&] {
      return contains(bson::to_text(bson::array_of(merges())), "hangWhileBuilding");
    });
  }
  ASSERT_EQ(merges().size(), 1U) << "the $merge should outlive its client";
  view.remove("{ _id: 'brief' }");
  const auto successor = view.project.start({"refresh"});
  harness::poll_until("the old $merge has been told to end", [&] {
    const auto running = merges();
    return running.empty() || running[0]["killPending"].is_truthy();
  });
  hang.reset();
  EXPECT_TRUE(ended(successor->wait(), 0));
  EXPECT_TRUE(merges().empty());
  EXPECT_TRUE(view.exact());
}

TEST(MergeFences, AMergeThatFailsPartwayIsReplayed) {
  Scenario view;
  keep_pre_images(view);
  view.db.run(js("{ create: 'v', validator: { sum: { $ne: 105 } } }"));
  view.define(kSumsAndCounts, "strategy = 'bucket'");
  view.insert_numbered(0, 10);
  view.refresh();
  view.update("{}", "{ $inc: { n: 100 } }");
  EXPECT_TRUE(ended(view.project.run({"refresh"}), 1, "cannot write the bucket [5]"));
  view.db.run(js("{ collMod: 'v', validator: {} }"));
  view.refresh_and_confirm("{ mode: 'incremental', changes: 10 }");
}

TEST(Buckets, ASourceDroppedUnderASweepEmptiesNothing) {
  Scenario view;
  view.define(kSumsAndCounts, "strategy = 'bucket'\n[sources.src]\nwatermark = 'n'\nsweep = 'always'");
  view.insert_numbered(0, 10);
  view.refresh();
  const auto paused = view.pause_at("detected");
  ASSERT_TRUE(paused);
  view.db.run(js("{ drop: 'src' }"));
  paused->signal(SIGCONT);
  EXPECT_TRUE(ended(paused->wait(), 1, "does not exist"));
  EXPECT_EQ(view.db.find("v").size(), 10U);
}

TEST(Quarantine, FindsOneBadDocumentInFewQueries) {
  for (const std::string strategy : {"delta", "bucket", "full"}) {
    Scenario view;
    keep_pre_images(view);
    const std::string group =
        "{ $group: { _id: '$k', sum: { $sum: { $floor: { $divide: [10000, '$n'] } } } } }";
    view.define("[" + group + "]", "on_error = 'quarantine'\nstrategy = '" + strategy + "'");
    view.oracle = js("[{ $match: { n: { $ne: 0 } } }, " + group + "]");
    view.insert_numbered(1, 2);
    view.refresh();
    view.insert_numbered(-6000, 1);
    view.insert_numbered(2, 2000);
    view.refresh("{ quarantined: 1 }");
    EXPECT_LE(view.last_work.source_queries, 30) << strategy;
  }
}

TEST(History, IsBoundedAndHoldsFailures) {
  Scenario view;
  view.define("[{ $set: { share: { $divide: [1, '$n'] } } }]");
  view.insert_numbered(1, 3);
  view.refresh();
  view.db.update("_viewtide.views", js("{}"), js("{ $inc: { epoch: 199 } }"));
  view.insert_numbered(0, 1);
  view.project.run({"refresh"});
  const bson::Owned refreshes =
      harness::json_lines(view.project.must_run({"history", "--json"})).at(0)["refreshes"];
  ASSERT_EQ(refreshes.count(), 1U);
  EXPECT_TRUE(has_fields(refreshes.first(),
                         js("{ error: 'document with _id 0', slice: 'from: { time: Timestamp' }")));
}

}  // namespace
}  // namespace viewtide::test

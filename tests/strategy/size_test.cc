// Large keys, documents, sources and backlogs.

#include <fmt/core.h>

#include <csignal>

#include "support/scenario.h"

namespace viewtide::test {
namespace {

using bson::doc;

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

// Changes are not throttled, so with this they are always quicker than a rescan.
constexpr std::string_view kNeverRescanned = "max_documents_per_second = 10";

// With no `batch_size`, the refresh must still commit several times.
void update_all_in_batches(Scenario& view, int documents) {
  view.db.run(js("{ create: 'src' }"));
  view.refresh();
  view.insert_numbered(0, documents);
  view.project.must_run({"refresh"});
  view.update("{}", "{ $inc: { n: 1 } }");
  const auto paused = view.pause_at("committed:3");
  ASSERT_TRUE(paused);
  paused->signal(SIGCONT);
  const Exited exited = paused->wait();
  ASSERT_TRUE(ended(exited, 0));
  EXPECT_TRUE(has_fields(harness::json_lines(exited).at(0),
                         doc({{"mode", "incremental"}, {"documents_read", documents}})));
  EXPECT_TRUE(view.exact());
}

TEST(Size, OneUpdateOfManyDocumentsIsBatchedByCount) {
  Scenario view;
  view.define(kSums, kNeverRescanned);
  update_all_in_batches(view, 41'000);
}

TEST(Size, OneUpdateThatGivesLargeRowsIsBatchedByBytes) {
  Scenario view;
  view.define("[{ $set: { filler: { $range: [0, 30000] } } }]", kNeverRescanned);
  update_all_in_batches(view, 120);  // 38 MB of rows
}

// A source of this size is read through two connections.
TEST(Size, ALargeBuildGetsPastBadDocumentsAndExpiredSnapshots) {
  for (const int passing : {1, 2, 3}) {
    Scenario view;
    view.define(
        "[{ $group: { _id: '$k', sum: { $sum: { $divide: [1, '$n'] } }, count: { $sum: 1 } } }, { $unset: "
        "'sum' }]",
        "on_error = 'quarantine'\nbatch_size = 1000");
    view.oracle = js("[{ $match: { n: { $ne: 0 } } }, { $group: { _id: '$k', count: { $sum: 1 } } }]");
    view.insert_numbered(1, 12'000);
    view.update(fmt::format("{{ _id: {} }}", 5500 + 1000 * passing), "{ $set: { n: 0 } }");
    const auto paused = view.pause_at(fmt::format("committed:{}", passing));
    ASSERT_TRUE(paused);
    const FailPoint expired = fail_command(view.db.client(), "aggregate", 239, 1, view.db.name() + ".src");
    paused->signal(SIGCONT);
    EXPECT_TRUE(ended(paused->wait(), 5, R"("quarantined": 1)"));
    EXPECT_EQ(expired.turn_off(), 1);
    EXPECT_TRUE(view.exact());
  }
}

// So many changes to a join are read in two halves, each through its own connection.
TEST(Size, ManyChangesToAJoinGetPastBadDocumentsAndExpiredSnapshots) {
  const std::string joined =
      "{ $lookup: { from: 'other', localField: 'k', foreignField: '_id', as: 'o' } }, { $unwind: '$o' }, "
      "{ $group: { _id: '$o.k', sum: { $sum: { $mod: [5000, '$n'] } } } }]";
  for (const int expiries : {0, 1, 2}) {
    SCOPED_TRACE(expiries);
    Scenario view;
    view.define("[" + joined, "on_error = 'quarantine'");
    view.oracle = js("[{ $match: { n: { $ne: 0 } } }, " + joined);
    view.insert_numbered(1, 1201, 100);
    view.insert_numbered(0, 100, 7, "other");
    view.refresh("{ mode: 'build' }");
    view.update("{}", "{ $inc: { n: 1, k: 1 } }");
    view.update("{ _id: { $in: [150, 950] } }", "{ $set: { n: 0 } }");
    {
      const FailPoint expired =
          fail_command(view.db.client(), "aggregate", 239, expiries, view.db.name() + ".src");
      EXPECT_TRUE(ended(view.project.run({"refresh", "--json"}), 5, R"("quarantined": 2)"));
      EXPECT_EQ(expired.turn_off(), expiries);
    }
    EXPECT_TRUE(view.exact());
    // The rows that now probe this key are of both halves.
    view.db.insert("other", js("[{ _id: 100, k: 'new' }]"));
    view.refresh("{ mode: 'incremental', rows_written: 1 }");
  }
}

TEST(Size, AThrottledViewPrefersItsBacklogToAScan) {
  Scenario view;
  view.define(kSums, "max_documents_per_second = 3000");
  view.insert_numbered(0, 12'000);
  view.refresh("{ mode: 'build' }");
  view.update("{}", "{ $inc: { n: 1 } }");
  view.refresh("{ mode: 'incremental' }");
}

// This puts a floor under what a scan costs, and with it under the estimate for a backlog.
void build_slowly(Scenario& view) {
  const FailPoint slow(
      view.db.client(), "failCommand", "{ times: 1 }",
      "{ appName: 'viewtide', failCommands: ['count'], blockConnection: true, blockTimeMS: 500 }");
  view.refresh("{ mode: 'build' }");
}

TEST(Size, ABacklogThatWouldOutlastAScanMeansARescan) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 12'000);
  build_slowly(view);
  view.update("{ _id: { $lt: 100 } }", "{ $inc: { n: 1 } }");
  view.refresh("{ mode: 'incremental', changes: 100 }");
  view.update("{}", "{ $inc: { n: 1 } }");
  view.refresh_and_confirm("{ mode: 'rescan', reason: 'backlog', rows_written: 10 }");
  view.remove("{ _id: 1 }");
  view.refresh("{ mode: 'incremental', changes: 1 }");
}

TEST(Size, AViewThatWasBuiltEmptyRescansAfterABulkLoad) {
  Scenario view;
  view.define(kSums);
  view.db.run(js("{ create: 'src' }"));
  view.refresh("{ mode: 'build' }");
  view.insert_numbered(0, 50'000);
  view.refresh_and_confirm("{ mode: 'rescan', reason: 'backlog' }");
}

// Stands in for an oplog that is full of other collections' writes: the next stream is slow to open.
FailPoint slow_stream(const Scenario& view) {
  return {view.db.client(), "failCommand", "{ times: 1 }",
          "{ appName: 'viewtide', failCommands: ['aggregate'], blockConnection: true, blockTimeMS: 2500 }"};
}

TEST(Size, ChangesThatAreSlowerToFindThanAScanMeanARescan) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 100);
  view.refresh("{ mode: 'build' }");
  view.remove("{ _id: 1 }");
  const FailPoint slow = slow_stream(view);
  view.refresh_and_confirm("{ mode: 'rescan', reason: 'backlog', rows_written: 1 }");
}

TEST(Size, AViewThatIsSlowToScanGoesOnLookingForItsChanges) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 12'000);
  view.refresh("{ mode: 'build' }");
  view.define(kSums, kNeverRescanned);
  view.remove("{ _id: 1 }");
  const FailPoint slow = slow_stream(view);
  view.refresh_and_confirm("{ mode: 'incremental', changes: 1 }");
  EXPECT_EQ(slow.turn_off(), 1);
}

TEST(Size, WhatOtherViewsHaveWrittenIsWaitedFor) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 100);
  view.refresh("{ mode: 'build' }");
  Scenario large;
  large.define("[{ $project: { _id: 0, i: { $range: [0, 1000] } } }, { $unwind: '$i' }]");
  large.insert_numbered(0, 400);
  large.project.must_run({"refresh"});
  view.remove("{ _id: 1 }");
  const FailPoint slow = slow_stream(view);
  view.refresh("{ mode: 'incremental', rows_written: 1 }");
}

TEST(Size, ALookbackIsNoBacklog) {
  for (const bool written_again : {false, true}) {
    Scenario view;
    view.define(kSums, "[sources.src]\nwatermark = 'at'");
    view.insert_numbered(0, 12'000);
    const auto stamp_all = [&] { view.update("{}", "[{ $set: { at: '$$NOW' } }]"); };
    stamp_all();
    build_slowly(view);
    if (written_again) stamp_all();
    view.refresh(written_again ? "{ mode: 'rescan', reason: 'backlog' }" : "{ mode: 'incremental' }");
  }
}

// Together the matches are past the server's limit of 100 MB for the array of a $lookup.
TEST(Size, AJoinThatIsUnwoundBuildsNoArray) {
  const std::string join =
      "{ $lookup: { from: 'scans', localField: '_id', foreignField: 'folder', as: 'scan' } }, ";
  const std::string pages = ", { $group: { _id: '$_id', pages: { $push: '$scan.page' } } }]";
  Scenario view;
  view.insert_numbered(0, 2);
  const auto add_scan = [&](int page) {
    view.db.insert(
        "scans",
        bson::array(
            {doc({{"_id", page}, {"folder", 1}, {"page", page}, {"image", std::string(2'000'000, 'x')}})}));
  };
  for (int page = 0; page < 60; ++page) add_scan(page);
  for (const std::string middle :
       {"{ $unwind: '$scan' }", "{ $unwind: { path: '$scan', includeArrayIndex: 'at' } }",
        "{ $sort: { n: 1 } }, { $unwind: '$scan' }"}) {
    SCOPED_TRACE(middle);
    view.define("[" + join + middle + pages);
    view.refresh_and_confirm("{ strategy: 'delta' }");
  }
  add_scan(60);
  view.refresh("{ mode: 'incremental', rows_written: 1 }");
}

TEST(Size, EachScanOfAJoinIsThrottled) {
  Scenario view;
  view.define("[{ $lookup: { from: 'other', localField: '_id', foreignField: '_id', as: 'o' } }]",
              "max_documents_per_second = 200");
  view.insert_numbered(0, 400);
  view.insert_numbered(0, 400, 10, "other");
  EXPECT_GE(view.refresh("{ documents_read: 800 }")["seconds"].as_double(), 4);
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

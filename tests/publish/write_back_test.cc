// A view and the application write to the same documents. cases/write_backs.js has what a write-back means.

#include <fmt/core.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "bson/print.h"
#include "support/serving.h"

namespace viewtide::test {
namespace {

using bson::doc;

std::string merging_totals(std::string_view options = "whenNotMatched: 'discard'") {
  return fmt::format(
      "[{{ $group: {{ _id: '$k', total: {{ $sum: '$n' }} }} }}, {{ $merge: {{ into: 'v', {} }} }}]", options);
}

class WriteBack : public testing::TestWithParam<std::string> {
 protected:
  WriteBack() {
    view.db.run(js("{ create: 'src', changeStreamPreAndPostImages: { enabled: true } }"));
    view.write_back = {{"total"}};
    view.numbers = Numbers::by_value;
  }

  void define(const std::string& pipeline, std::string_view settings = "") {
    view.define(pipeline, fmt::format("strategy = '{}'\n{}", GetParam(), settings));
  }

  // Between the view's reading the target and its writing it.
  void refresh_while(const std::function<void()>& application) const {
    const auto paused = view.pause_at("rows_compared");
    ASSERT_TRUE(paused);
    application();
    paused->signal(SIGCONT);
    EXPECT_TRUE(ended(paused->wait(), 0));
  }

  std::string target() const { return bson::to_text(bson::array_of(view.db.find("v"))); }

  Scenario view;
};

TEST_P(WriteBack, LosesNoWriteThatComesBetweenItsReadAndItsWrite) {
  define(merging_totals(""));
  view.insert("[{ _id: 1, k: 1, n: 1 }]");
  view.refresh();

  view.update("{}", "{ $set: { n: 2 } }");
  refresh_while([&] { view.db.update("v", doc(), js("{ $set: { a: 1 } }")); });
  EXPECT_EQ(target(), "[{ _id: 1, total: 2, a: 1 }]");

  view.db.update("v", doc(), js("{ $unset: { a: 1 } }"));
  view.update("{}", "{ $set: { k: 2 } }");
  refresh_while([&] {
    view.db.update("v", doc(), js("{ $set: { b: 'saves it from the delete' } }"));
    view.db.insert("v", js("[{ _id: 2, c: 'ahead of the insert' }]"));
  });
  view.refresh_and_confirm();
  EXPECT_EQ(target(),
            "[{ _id: 1, b: 'saves it from the delete' }, { _id: 2, c: 'ahead of the insert', total: 2 }]");
}

TEST_P(WriteBack, NeverBringsADeletedDocumentBack) {
  define(merging_totals());
  view.insert_numbered(0, 2);
  view.insert_numbered(0, 2, 10, "v");
  refresh_while([&] { view.db.remove("v", js("{ _id: 0 }")); });
  EXPECT_EQ(target(), "[{ _id: 1, k: 1, n: 1, total: 1 }]");
}

TEST_P(WriteBack, SetsNothingInsideAValueThatHasJustAppeared) {
  define(
      merging_totals("whenNotMatched: 'discard', whenMatched: [{ $set: { 'stats.total': '$$new.total' } }]"));
  view.insert_numbered(1, 2);
  view.db.insert("v", js("[{ _id: 1, stats: null }]"));
  refresh_while([&] { view.db.update("v", doc(), js("{ $set: { stats: { views: 1 } } }")); });
  EXPECT_EQ(target(), "[{ _id: 1, stats: { views: 1, total: 1 } }]");
}

TEST_P(WriteBack, HoldsFewDocumentsAtATime) {
  define(merging_totals(""));
  view.insert_numbered(0, 1000, 1000);
  view.insert_numbered(0, 1000, 10, "v");
  const auto paused = view.pause_at("rows_sent:2");
  ASSERT_TRUE(paused);
  EXPECT_EQ(view.db.aggregate("v", js("[{ $match: { total: { $exists: true } } }]")).size(), 100U);
  view.db.run(
      js("{ update: 'v', updates: [{ q: { _id: { $gte: 200 } }, u: { $set: { free: 1 } }, multi: true }], "
         "maxTimeMS: 5000 }"));
  paused->signal(SIGCONT);
  EXPECT_TRUE(ended(paused->wait(), 0));
  EXPECT_TRUE(view.exact());
}

TEST_P(WriteBack, GetsThroughWhileTheApplicationKeepsWriting) {
  define(merging_totals());
  view.insert_numbered(0, 300, 150);
  view.insert_numbered(0, 150, 10, "v");
  std::atomic<int64_t> writes = 0;
  {
    const auto keep_writing = [&](const std::stop_token& stop) {
      mongo::Client client{mongo::Uri(view.uri + "&appName=harness")};
      for (; !stop.stop_requested(); ++writes) {
        harness::Database(client, view.db.name())
            .update("v", doc("_id", writes % 2 * 120), js("{ $inc: { visits: 1 } }"));
      }
    };
    const std::jthread first(keep_writing);
    const std::jthread second(keep_writing);
    for (int round = 0; round < 5; ++round) {
      view.update("{}", "{ $inc: { n: 1 } }");
      EXPECT_TRUE(ended(view.project.run({"refresh"}), 0, "150"));
    }
  }
  EXPECT_TRUE(view.exact());
  EXPECT_EQ(
      view.db.aggregate("v", js("[{ $group: { _id: 0, n: { $sum: '$visits' } } }]")).at(0)["n"].as_int64(),
      writes);
}

TEST_P(WriteBack, WaitsForTheApplicationsTransaction) {
  define(merging_totals());
  view.insert_numbered(1, 2);
  view.db.insert("v", js("[{ _id: 1 }]"));
  mongo::Client client{mongo::Uri(view.uri + "&appName=harness")};
  mongo::Transaction transaction(client);
  transaction.run(view.db.name(),
                  js("{ update: 'v', updates: [{ q: { _id: 1 }, u: { $set: { theirs: 1 } } }] }"));
  const auto paused = view.pause_at("rows_compared:10");
  ASSERT_TRUE(paused);
  transaction.commit();
  paused->signal(SIGCONT);
  EXPECT_TRUE(ended(paused->wait(), 0));
  EXPECT_EQ(target(), "[{ _id: 1, theirs: 1, total: 1 }]");
}

TEST_P(WriteBack, AWorkerThatHasLostTheViewWritesNothing) {
  view.top_settings = "lease = '1s'";
  define(merging_totals());
  view.insert_numbered(1, 2);
  view.db.insert("v", js("[{ _id: 1 }]"));
  const auto paused = view.pause_at("rows_compared");
  ASSERT_TRUE(paused);
  view.update("{}", "{ $set: { n: 5 } }");
  EXPECT_TRUE(ended(view.take_over(), 0));
  paused->signal(SIGCONT);
  EXPECT_TRUE(ended(paused->wait(), 4));
  EXPECT_EQ(target(), "[{ _id: 1, total: 5 }]");
}

TEST_P(WriteBack, UnderTheServiceAnOverwriteIsMendedAndAllGoesQuiet) {
  define(merging_totals(), "refresh = 'continuous'");
  view.insert_numbered(0, 20);
  view.insert_numbered(0, 10, 10, "v");
  const Service service = view.project.serve();
  for (int round = 0; round < 3; ++round) {
    view.db.update("v", doc("_id", round), js("{ replaced: true }"));
    view.update("{ _id: 9 }", "{ $inc: { n: 1 } }");
    EXPECT_TRUE(catches_up(view));
  }
  view.take_work();
  view.db.update("v", doc(), js("{ $inc: { visits: 1 } }"));
  const bson::Owned before = view.status()["as_of"];
  poll_until("another refresh has run", [&] { return view.status()["as_of"] != before; });
  const Work work = view.take_work();
  EXPECT_EQ(work.target_writes, 0);
  EXPECT_EQ(work.streams_opened, 0);
  EXPECT_TRUE(ended(service.stop(), 0));
}

INSTANTIATE_TEST_SUITE_P(Strategy, WriteBack, testing::Values("delta", "bucket", "full"),
                         [](const auto& strategy) { return strategy.param; });

TEST(WriteBackWait, CoversAnOverwrite) {
  Scenario view;
  view.define(merging_totals());
  view.write_back = {{"total"}};
  view.insert_numbered(0, 2);
  view.insert_numbered(0, 2, 10, "v");
  view.refresh();
  EXPECT_TRUE(ended(view.project.run({"wait", "--timeout", "5s"}), 0));
  view.db.update("v", doc(), js("{ $set: { total: -1 } }"));
  EXPECT_TRUE(ended(view.project.run({"wait", "--timeout", "300ms"}), 1, "timed out"));
}

TEST(WriteBackOnAnotherCluster, IsFollowedThere) {
  Cluster other(test_server());
  Scenario view;
  const harness::Database there(other.client(), view.db.name());
  view.top_settings = fmt::format("target_uri = '{}'", other.uri());
  view.define(merging_totals());
  view.insert_numbered(1, 2);
  there.insert("v", js("[{ _id: 1 }]"));
  view.project.must_run({"refresh"});
  const Service service = view.project.serve();
  there.update("v", doc(), js("{ replaced: true }"));
  view.project.must_run({"wait"});
  EXPECT_EQ(bson::to_text(there.find("v").at(0)), "{ _id: 1, replaced: true, total: 1 }");
}

TEST(SharedTarget, AnotherFileCanNeitherOverlapNorCloseALoop) {
  Scenario view;
  view.define(merging_totals());
  view.insert_numbered(0, 2);
  view.insert_numbered(0, 2, 10, "v");
  view.project.must_run({"refresh"});
  const harness::Project other;
  const auto refresh_other = [&](std::string_view source, std::string_view stages) {
    other.configure(fmt::format("uri = '{}'\ndatabase = '{}'\n[views.w]\nsource = '{}'\npipeline = \"[{}]\"",
                                view.uri, view.db.name(), source, stages));
    return other.run({"refresh", "--adopt", "w"});
  };
  EXPECT_TRUE(ended(refresh_other("src", "{ $project: { total: '$n' } }, { $merge: 'v' }"), 1,
                    "`v` would both write `total`"));
  EXPECT_TRUE(ended(refresh_other("src", "{ $out: 'v' }"), 1, "would both write to"));
  EXPECT_TRUE(
      ended(refresh_other(
                "v", "{ $project: { n: '$total' } }, { $merge: { into: 'src', whenNotMatched: 'discard' } }"),
            1, "cycle (w reads v reads w)"));
  EXPECT_TRUE(ended(refresh_other("src", "{ $project: { copy: '$n' } }, { $merge: 'v' }"), 0));
  EXPECT_TRUE(ended(view.project.run({"verify"}), 0, "exact"));
}

// The second finds nothing on record when it checks, and both then claim the field.
TEST(SharedTarget, OfTwoThatClaimAtOnceOnlyOneWrites) {
  Scenario view;
  view.define(merging_totals());
  view.insert_numbered(1, 2);
  view.db.insert("v", js("[{ _id: 1 }]"));
  const auto paused = view.pause_at("slice_fixed");
  ASSERT_TRUE(paused);
  const harness::Project other;
  other.configure(
      fmt::format("uri = '{}'\ndatabase = '{}'\n[views.w]\nsource = 'src'\npipeline = \"[{{ $project: {{ "
                  "total: 'w' }} }}, {{ $merge: 'v' }}]\"",
                  view.uri, view.db.name()));
  other.must_run({"refresh"});
  paused->signal(SIGCONT);
  EXPECT_TRUE(ended(paused->wait(), 1, "would both write"));
  EXPECT_TRUE(ended(other.run({"refresh"}), 0));
  EXPECT_EQ(view.db.find("v").at(0)["total"].as_string(), "w");
}

}  // namespace
}  // namespace viewtide::test

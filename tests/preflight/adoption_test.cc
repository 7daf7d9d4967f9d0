// Taking over from a cron job. cases/adoption.js has the guards on an adoption.

#include <fmt/core.h>

#include <csignal>

#include "support/scenario.h"

namespace viewtide::test {
namespace {

using bson::doc;

constexpr std::string_view kByDay =
    "{ $group: { _id: { $dateTrunc: { date: '$at', unit: 'day' } }, hits: { $sum: 1 } } }";

// The target has sixty days, which a job that looks back three has merged into it.
class CronJob : public testing::Test {
 protected:
  CronJob() {
    view.db.run(js("{ create: 'src', changeStreamPreAndPostImages: { enabled: true } }"));
    view.insert_numbered(0, 240);
    view.update("{}", "[{ $set: { at: { $subtract: ['$$NOW', { $multiply: ['$n', 216e5] }] } } }]");
    view.db.aggregate("src", js(fmt::format("[{}, {{ $merge: 'v' }}]", kByDay)));
    history = view.db.find("v");
    view.define(
        fmt::format("[{{ $match: {{ $expr: {{ $gte: ['$at', {{ $subtract: ['$$NOW', 3 * 864e5] }}] }} }} }}, "
                    "{}, {{ $merge: 'v' }}]",
                    kByDay));
  }

  // Adopts the target with the view that the refusal prints, and returns that.
  std::string follow_advice() {
    EXPECT_TRUE(ended(view.project.run({"refresh"}), 1, "needs no filter on `at`"));
    const Exited refused = view.project.run({"refresh", "--adopt", "v"});
    EXPECT_TRUE(ended(refused, 1, "would delete 5"));
    EXPECT_TRUE(view.db.find("v") == history);
    std::string advice = refused.err.substr(refused.err.rfind("[views."));
    view.project.configure(fmt::format("uri = '{}'\n{}", view.uri, advice));
    EXPECT_TRUE(ended(view.project.run({"refresh", "--adopt", "v"}), 0));
    EXPECT_TRUE(view.db.find("v") == history);

    view.insert("[{ _id: 'new', at: ISODate('2999-01-01') }]");
    EXPECT_TRUE(ended(view.project.run({"refresh"}), 0, "incremental"));
    history.push_back(js("{ _id: ISODate('2999-01-01'), hits: 1 }"));
    view.project.must_run({"rebuild", "v"});
    EXPECT_TRUE(view.db.find("v") == history);
    return advice;
  }

  Scenario view;
  std::vector<bson::Owned> history;
};

TEST_F(CronJob, OverASourceThatKeepsEverything) { EXPECT_FALSE(contains(follow_advice(), "freeze_after")); }

TEST_F(CronJob, OverASourceThatIsPurged) {
  view.remove("{ n: { $gte: 21 } }");
  EXPECT_TRUE(contains(follow_advice(), "freeze_after"));
}

TEST_F(CronJob, OverASourceWithATimeToLive) {
  view.db.run(
      js("{ createIndexes: 'src', indexes: [{ key: { at: 1 }, name: 'ttl', expireAfterSeconds: 90 * 86400 }] "
         "}"));
  EXPECT_TRUE(contains(follow_advice(), R"(freeze_after = "7d")"));
}

TEST_F(CronJob, ThatIsTooYoungToLoseARowToday) {
  view.db.remove("v", doc("_id", doc("$lt", history.back()["_id"])));
  EXPECT_TRUE(ended(view.project.run({"refresh", "--adopt", "v"}), 1, "delete each row as it grows old"));
}

TEST(Adoption, KeepsFrozenRowsThroughACrash) {
  for (const std::string step : {"leased", "merging", "merged", "merging:2", "written"}) {
    for (const Words& command :
         {Words{"refresh", "--adopt", "v"}, Words{"rebuild", "--adopt", "--yes", "v"}}) {
      SCOPED_TRACE(step + " " + command[0]);
      Scenario view;
      view.db.run(js("{ create: 'src', changeStreamPreAndPostImages: { enabled: true } }"));
      view.insert(
          "[{ at: ISODate('2020-01-01') }, { at: ISODate('2020-01-02') }, { at: ISODate('2999-01-01') }]");
      view.db.insert("v", js("[{ _id: ISODate('2020-01-01'), hits: 24 }]"));
      view.define(fmt::format("[{}]", kByDay), "strategy = 'bucket'\ntime_field = 'at'\nfreeze_after = '7d'");
      ASSERT_TRUE(view.pause_at(step, command));
      view.project.must_run({"refresh"});
      EXPECT_EQ(bson::to_text(
                    bson::array_of(view.db.aggregate("v", js("[{ $sort: { _id: 1 } }, { $unset: '_id' }]")))),
                "[{ hits: 24 }, { hits: 1 }, { hits: 1 }]");
    }
  }
}

TEST(Adoption, CoversATargetThatIsFilledDuringTheBuild) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 20);
  view.db.run(js("{ create: 'v' }"));
  const auto paused = view.pause_at("scan_started");
  ASSERT_TRUE(paused);
  view.db.insert("v", js("[{ _id: 'theirs' }]"));
  paused->signal(SIGCONT);
  EXPECT_TRUE(ended(paused->wait(), 1, "would delete 1 of the 1 row"));
  EXPECT_EQ(view.db.find("v").size(), 1U);
}

}  // namespace

}  // namespace viewtide::test

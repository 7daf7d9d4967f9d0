// A view's feed, and `tail`. The crash, random and chaos tests replay feeds too.

#include <fmt/core.h>

#include <csignal>
#include <filesystem>

#include "bson/print.h"
#include "harness/feed_replica.h"
#include "harness/tenants.h"
#include "support/serving.h"

namespace viewtide::test {
namespace {

using bson::doc;
using harness::FeedReplica;

constexpr const char* kFeed = "feed = '7d'\n";

Exited run_tail(const Scenario& view, std::optional<int64_t> after = std::nullopt) {
  Words command{"tail", "v", "--json"};
  if (after) command.insert(command.end(), {"--after", std::to_string(*after)});
  return view.project.run(command);
}

// As "op before after", a line each.
std::string changes_in(const Exited& tailed) {
  EXPECT_TRUE(ended(tailed, 0));
  std::string lines;
  for (const bson::Owned& entry : harness::json_lines(tailed)) {
    lines += fmt::format("{} {} {}\n", entry["op"].as_string(), bson::to_text(entry["before"]),
                         bson::to_text(entry["after"]));
  }
  return lines;
}

int64_t last_id(const Scenario& view) { return view.status()["last_feed_id"].as_int64(); }

void build_sums(Scenario& view, const std::string& settings = kFeed) {
  view.define(kSums, settings);
  view.insert_numbered(0, 3);
  view.refresh("{ mode: 'build' }");
}

TEST(Feed, HasEachChangeWithItsRowBeforeAndAfter) {
  Scenario view;
  view.define(kSums, kFeed);
  EXPECT_EQ(changes_in(run_tail(view)), "");
  build_sums(view);
  EXPECT_EQ(changes_in(run_tail(view)), "");

  view.update("{ _id: 0 }", "{ $set: { n: 5 } }");
  view.update("{ _id: 1 }", "{ $set: { k: 7 } }");
  view.update("{ _id: 2 }", "{ $set: { unread: true } }");
  const bson::Owned report = view.refresh("{ mode: 'incremental' }");
  EXPECT_EQ(changes_in(run_tail(view)),
            "update { _id: 0, sum: 0 } { _id: 0, sum: 5 }\ndelete { _id: 1, sum: 1 } null\ninsert null { "
            "_id: 7, sum: 1 }\n");

  const auto entries = harness::json_lines(run_tail(view));
  ASSERT_EQ(entries.size(), 3);
  EXPECT_TRUE(
      has_fields(entries[1], doc({{"view", "v"}, {"key", doc("_id", 1)}, {"as_of", report["as_of"]}})));
  EXPECT_LT(entries[0]["id"].as_int64(), entries[1]["id"].as_int64());
  EXPECT_LT(entries[2]["id"].as_int64(), int64_t{1} << 53U) << "JavaScript could not hold it";
  EXPECT_EQ(entries[2]["id"].as_int64(), last_id(view));

  EXPECT_EQ(changes_in(run_tail(view, entries[1]["id"].as_int64())), "insert null { _id: 7, sum: 1 }\n");
  EXPECT_EQ(changes_in(run_tail(view, last_id(view))), "");
  EXPECT_EQ(run_tail(view, 0).out, run_tail(view).out);
  EXPECT_TRUE(ended(run_tail(view, last_id(view) + 1), 1, "does not reach that far"));
  EXPECT_TRUE(
      ended(view.project.run({"tail", "v"}), 0, " v update { _id: 0, sum: 0 } -> { _id: 0, sum: 5 }\n"));
  for (const std::string id : {"x", "-1", "1.5", "99999999999999999999"}) {
    EXPECT_TRUE(ended(view.project.run({"tail", "v", "--after", id}), 2, "--after")) << id;
  }
}

TEST(Feed, ARescanAddsOnlyItsRealDifferences) {
  Scenario view;
  view.top_settings = "lease = '1s'";
  build_sums(view);
  FeedReplica replica(view.db, {});

  view.project.must_run({"rebuild", "v"});
  EXPECT_EQ(replica.replay().size(), 0);

  view.remove("{ _id: 1 }");
  std::filesystem::remove_all(view.project.state_path());
  view.refresh("{ mode: 'rescan' }");
  EXPECT_EQ(replica.replay().size(), 1);

  view.define("[{ $match: { k: 2 } }, { $group: { _id: '$k', sum: { $sum: '$n' } } }]", kFeed);
  view.refresh("{ mode: 'rescan' }");
  EXPECT_EQ(replica.replay().size(), 1);

  // A worker that has lost the view adds nothing, whatever it had begun.
  view.update("{ _id: 2 }", "{ $inc: { n: 1 } }");
  const auto frozen = view.pause_at("rows_sent");
  ASSERT_TRUE(frozen);
  EXPECT_TRUE(ended(view.take_over(), 0));
  frozen->signal(SIGCONT);
  EXPECT_TRUE(ended(frozen->wait(), 4));
  EXPECT_EQ(replica.replay().size(), 1);
}

TEST(Feed, AFirstBuildInPlaceAddsNoEntriesHoweverOftenItIsKilled) {
  Scenario view;
  view.define(kSums, std::string(kFeed) + "batch_size = 2");
  view.db.run(js("{ create: 'v' }"));
  view.insert_numbered(0, 10);
  ASSERT_TRUE(view.pause_at("rows_committed:2"));
  view.update("{}", "{ $inc: { n: 1 } }");
  view.refresh();
  EXPECT_EQ(changes_in(run_tail(view)), "");
}

TEST(Feed, AViewThatIsGivenOneHasItAtOnceWithNoRescan) {
  Scenario view;
  build_sums(view, "");
  EXPECT_TRUE(ended(run_tail(view), 2, "has no feed"));
  EXPECT_EQ(view.db.find("_viewtide.views").at(0)["format"].as_int64(), 1);

  view.define(kSums, kFeed);
  view.remove("{ _id: 2 }");
  view.refresh("{ mode: 'incremental' }");
  EXPECT_EQ(changes_in(run_tail(view)), "delete { _id: 2, sum: 2 } null\n");
  EXPECT_EQ(view.db.find("_viewtide.views").at(0)["format"].as_int64(), 2)
      << "an older release would add no entries";
}

// Each of these changes rows with no entry.
TEST(Feed, AReaderIsToldWhenItHasBegunAgain) {
  const std::map<std::string, std::function<void(Scenario&)>> breaks{
      {"a time with no feed",
       [](Scenario& view) {
         view.define(kSums);
         view.refresh();
         view.define(kSums, kFeed);
       }},
      {"a dropped target", [](Scenario& view) { view.db.run(js("{ drop: 'v' }")); }},
      {"a restored target", [](Scenario& view) { view.db.restore(view.db.dump("v")); }},
      {"another key", [](Scenario& view) { view.define(kSums, std::string(kFeed) + "key = 'sum'"); }},
      {"fewer owned rows",
       [](Scenario& view) { view.define(kSums, std::string(kFeed) + "owns_rows = '{ sum: { $gte: 0 } }'"); }},
      {"a dropped view", [](Scenario& view) {
         view.project.must_run({"drop", "v", "--delete-target"});
       }}};
  for (const auto& [name, cause] : breaks) {
    SCOPED_TRACE(name);
    Scenario view;
    build_sums(view);
    view.update("{ _id: 2 }", "{ $inc: { n: 1 } }");
    view.refresh();
    const int64_t read = last_id(view);

    view.remove("{ _id: 0 }");
    cause(view);
    view.refresh();
    EXPECT_TRUE(ended(
        run_tail(view, read), 1,
        fmt::format("begun again since. To catch up, copy the view again, and then go on with --after {}",
                    last_id(view))));

    const int64_t start = last_id(view);
    EXPECT_GT(start, read);
    view.remove("{ _id: 1 }");
    view.refresh();
    EXPECT_EQ(changes_in(run_tail(view, start)), "delete { _id: 1, sum: 1 } null\n");
    EXPECT_TRUE(ended(run_tail(view, read), 1, "begun again"));
    EXPECT_EQ(run_tail(view, 0).status, name == "a dropped view" ? 0 : 1);
  }
}

// After an election the table's name proves nothing, and here no stream can say more.
TEST(Feed, GoesOnWhereARestoreIsOnlySuspected) {
  Scenario view;
  build_sums(view);
  FeedReplica replica(view.db, {});
  view.db.update("_viewtide.views", doc(),
                 js("{ $set: { 'contents.ofTarget.tables.0.member': 'another' } }"));
  view.remove("{ _id: 1 }");

  const FailPoint history_lost = fail_command(view.db.client(), "aggregate", 286, 1, view.db.name() + ".v");
  view.refresh("{ mode: 'rescan', reason: 'the target seems to have been restored' }");
  EXPECT_EQ(replica.replay().size(), 1);
}

TEST(Feed, NoIdIsGivenTwiceAfterARestore) {
  Cluster cluster(test_server());
  Scenario view(cluster);
  build_sums(view);
  cluster.while_stopped(&harness::Server::back_up);
  view.remove("{ _id: 0 }");
  view.project.must_run({"refresh"});
  const int64_t lost = last_id(view);

  cluster.while_stopped(&harness::Server::put_back);
  EXPECT_TRUE(ended(run_tail(view, lost), 1, "does not reach that far"));
  harness::eventually([&] { view.remove("{ _id: { $gt: 0 } }"); });
  view.project.must_run({"refresh"});
  EXPECT_GT(harness::json_lines(run_tail(view)).at(0)["id"].as_int64(), lost);
  EXPECT_TRUE(ended(run_tail(view, lost), 1, "not of this feed"));
}

TEST(Feed, EntriesExpireAndAReaderThatHasFallenBehindGetsAnError) {
  Cluster cluster(test_server(1, {"--setParameter", "ttlMonitorSleepSecs=1"}));
  Scenario view(cluster);
  build_sums(view);
  std::vector<int64_t> ids;
  for (int round = 0; round < 2; ++round) {
    view.update("{ _id: 0 }", "{ $inc: { n: 1 } }");
    view.refresh();
    ids.push_back(last_id(view));
  }

  view.define(kSums, "feed = '1s'");
  view.refresh("{ mode: 'idle' }");
  poll_until("they have expired", [&] { return run_tail(view).out.empty(); });
  EXPECT_TRUE(view.db.find("_viewtide.feed.v").empty());
  EXPECT_TRUE(ended(run_tail(view, ids[0]), 1, "have expired"));
  EXPECT_TRUE(ended(run_tail(view, 0), 1, "have expired"));
  EXPECT_EQ(changes_in(run_tail(view, ids[1])), "") << "it has missed nothing";
  EXPECT_EQ(changes_in(run_tail(view)), "");

  view.define(kSums, kFeed);
  view.remove("{ _id: 1 }");
  view.refresh();
  EXPECT_TRUE(ended(run_tail(view, ids[0]), 1, "have expired"));
  EXPECT_EQ(changes_in(run_tail(view, ids[1])), "delete { _id: 1, sum: 1 } null\n");
  EXPECT_EQ(changes_in(run_tail(view)), "delete { _id: 1, sum: 1 } null\n");
}

TEST(Feed, OfOwnedFieldsShowsNoneOfTheApplications) {
  Scenario view;
  view.define(
      "[{ $group: { _id: '$k', sum: { $sum: '$n' } } }, { $merge: { into: 'v', whenNotMatched: 'discard' } "
      "}]",
      kFeed);
  view.write_back = {{"sum"}};
  view.db.insert("v", js("[{ _id: 0, secret: 1 }, { _id: 1, secret: 1 }, { _id: 7, secret: 1 }]"));
  view.insert_numbered(0, 3);
  view.refresh();
  FeedReplica replica(view.db, {.owned = {"sum"}});

  view.update("{ _id: { $in: [0, 2] } }", "{ $set: { n: 5 } }");
  view.update("{ _id: 1 }", "{ $set: { k: 7 } }");
  view.db.update("v", js("{}"), js("{ $inc: { secret: 1 } }"));
  view.refresh();
  EXPECT_EQ(changes_in(run_tail(view)),
            "update { _id: 0, sum: 0 } { _id: 0, sum: 5 }\ndelete { _id: 1, sum: 1 } null\ninsert null { "
            "_id: 7, sum: 1 }\n");
  replica.replay();

  // The application's write has no entry, and mending it has one.
  const int64_t read = last_id(view);
  view.db.update("v", js("{ _id: 0 }"), js("{ secret: 9 }"));
  view.refresh();
  EXPECT_EQ(changes_in(run_tail(view, read)), "insert null { _id: 0, sum: 5 }\n");
}

// They cannot be updated one at a time, so they are deleted and inserted.
TEST(Feed, RowsThatSwapUniqueValues) {
  for (const int batch_size : {1, 100}) {
    Scenario view;
    view.define("[{ $project: { n: 1 } }]",
                fmt::format("{}batch_size = {}\nindexes = ['{{ key: {{ n: 1 }}, unique: true }}']", kFeed,
                            batch_size));
    view.insert_numbered(0, 2);
    view.refresh();
    FeedReplica replica(view.db, {});
    view.update("{}", "[{ $set: { n: { $subtract: [1, '$n'] } } }]");
    view.refresh();
    EXPECT_EQ(replica.replay().size(), batch_size == 1 ? 4 : 2);
  }
}

// A reader knows nothing of the collation, and would keep both spellings.
TEST(Feed, AKeyThatIsSpelledAnewLeavesAndComesBack) {
  Scenario view;
  view.db.run(js("{ create: 'src', collation: { locale: 'en', strength: 2 } }"));
  view.define(kSums, kFeed);
  view.insert("[{ _id: 0, k: 'a', n: 1 }, { _id: 1, k: 'A', n: 2 }]");
  view.refresh("{ mode: 'build' }");
  view.remove("{ _id: 0 }");
  view.refresh("{ mode: 'incremental' }");
  EXPECT_EQ(changes_in(run_tail(view)),
            "delete { _id: 'a', sum: 3 } null\ninsert null { _id: 'A', sum: 2 }\n");
}

TEST(Feed, ARowInQuarantineLeavesAndComesBack) {
  Scenario view;
  view.db.run(js("{ create: 'v', validator: { sum: { $lt: 10 } } }"));
  build_sums(view, std::string(kFeed) + "on_error = 'quarantine'");
  view.update("{ _id: 1 }", "{ $set: { n: 10 } }");
  EXPECT_TRUE(ended(view.project.run({"refresh"}), 5));
  view.update("{ _id: 1 }", "{ $set: { n: 9 } }");
  view.refresh();
  EXPECT_EQ(changes_in(run_tail(view)), "delete { _id: 1, sum: 1 } null\ninsert null { _id: 1, sum: 9 }\n");
}

TEST(Feed, RowsNear16MegabytesAndDeepRowsHaltNothing) {
  Scenario view;
  view.define("[]", kFeed);
  view.insert_numbered(0, 1);
  view.refresh();
  FeedReplica replica(view.db, {});

  bson::Owned deep = 1;
  for (int level = 0; level < 178; ++level) deep = doc("a", deep);
  view.db.insert("src", bson::array({doc({{"_id", "deep"}, {"a", deep}})}));
  constexpr size_t kBytes = (size_t{16} << 20U) - 2000;
  for (const char letter : {'a', 'b'}) {
    for (const int id : {1, 2}) {
      view.db.remove("src", doc("_id", id));
      view.db.insert("src", bson::array({doc({{"_id", id}, {"text", std::string(kBytes, letter)}})}));
    }
    view.project.must_run({"refresh"});
  }
  view.remove("{}");
  view.refresh();
  const std::vector<bson::Owned> entries = replica.replay();
  ASSERT_EQ(entries.size(), 9);

  const int64_t first_update = entries.at(3)["previous"].as_int64();
  const Exited tailed =
      view.project.must_run({"tail", "v", "--json", "--after", std::to_string(first_update)});
  const bson::Owned update = bson::from_json(tailed.out.substr(0, tailed.out.find('\n'))).value();
  EXPECT_TRUE(update["before"]["text"].as_string() == std::string(kBytes, 'a'));
  EXPECT_TRUE(update["after"]["text"].as_string() == std::string(kBytes, 'b'));
}

TEST(Feed, IsRefusedWhereItsPromiseCannotHold) {
  Scenario view;
  view.insert_numbered(0, 3);
  view.define(kSums, std::string(kFeed) + "strategy = 'bucket'");
  EXPECT_TRUE(ended(view.project.run({"check"}), 2, "`bucket` writes with $merge"));
  for (const std::string value : {"true", "7", "'0s'", "'forever'", "'100000d'"}) {
    view.define(kSums, "feed = " + value);
    EXPECT_TRUE(ended(view.project.run({"check"}), 2, "how long to keep")) << value;
  }

  Scenario alone(standalone());
  alone.insert_numbered(0, 3);
  alone.define(kSums, kFeed);
  EXPECT_TRUE(ended(alone.project.run({"explain"}), 0, "standalone"));
  EXPECT_TRUE(ended(alone.project.run({"refresh"}), 2, "`feed` needs transactions"));
  EXPECT_TRUE(alone.db.find("v").empty());
}

TEST(Feed, EachTenantHasItsOwnWhateverTheViewsName) {
  const harness::Tenants tenants(replica_set().client(), "fed_", 0);
  const harness::Project project;
  project.configure(fmt::format(
      "uri = '{}'\n[views.'a$b']\ndatabases = 'fed_*'\nsource = 'src'\ntarget = 'v'\npipeline = '[]'\n{}",
      replica_set().uri(), kFeed));
  for (const int amount : {1, 2}) {
    for (const int tenant : {0, 1}) tenants.change(tenant, amount);
    project.must_run({"refresh"});
  }
  EXPECT_EQ(harness::json_lines(project.must_run({"tail", "a$b", "--json"})).size(), 2);
  EXPECT_TRUE(
      ended(project.run({"tail", "a$b@fed_1", "--after", "0"}), 0, "a$b@fed_1 insert { _id: 2, n: 2 }"));
  EXPECT_TRUE(ended(project.run({"tail", "a$b", "--after", "0"}), 2, "takes one view"));
  EXPECT_TRUE(ended(project.run({"tail"}), 2, "needs the name"));

  project.must_run({"drop", "a$b@fed_1"});
  EXPECT_EQ(tenants[0].find("_viewtide.feed.a%24b").size(), 1);
  EXPECT_TRUE(tenants[1].find("_viewtide.feed.a%24b").empty());
}

// The script is the one in the manual. It is killed once, and so are the workers.
TEST(Feed, TheManualsConsumerFollowsTwoWorkers) {
  Scenario view;
  view.top_settings = "lease = '1s'";
  view.define(kSums, kFeed);
  view.insert_numbered(0, 100);
  view.refresh();
  FeedReplica replica(view.db, {});

  const std::string page = harness::read_file(VIEWTIDE_ROOT "/docs/feed.md");
  const size_t start = page.find("# consumer.py");
  const std::string script = view.project.path() + "/consumer.py";
  harness::write_file(script, page.substr(start, page.find("```", start) - start));
  const auto consume = [&] {
    return std::make_unique<harness::Process>(
        Words{"bash", "-c", R"(cd "$0" && PATH="$1:$PATH" exec setsid python3 consumer.py v)",
              view.project.path(), std::filesystem::path(harness::program()).parent_path()});
  };
  const auto query = [&](const std::string& sql) {
    return harness::Process(
               {"python3", "-c",
                "import sqlite3, sys; print(sqlite3.connect(sys.argv[1]).execute(sys.argv[2]).fetchone()[0])",
                view.project.path() + "/consumer.db", sql})
        .wait()
        .out;
  };
  const auto stop = [](harness::Process& consumer) { kill(-consumer.id(), SIGKILL); };

  const harness::Project second;
  second.configure(view.toml());
  Service first = view.project.serve();
  const Service standby = second.serve();
  auto consumer = consume();
  {
    const SteadyWrites writes(view);
    const auto await_more = [&] {
      poll_until("it has read more", [&, seen = last_id(view)] {
        return std::atoll(query("SELECT max(id) FROM changes").c_str()) > seen;
      });
    };
    await_more();
    stop(*consumer);
    first.process.reset();
    consumer = consume();
    await_more();
  }
  EXPECT_TRUE(catches_up(view));
  const std::string entries = fmt::format("{}\n", replica.replay().size());
  EXPECT_NO_THROW(
      poll_until("it has them all", [&] { return query("SELECT count(*) FROM changes") == entries; }));
  EXPECT_TRUE(consumer->running()) << consumer->errors_so_far();
  stop(*consumer);
}

}  // namespace
}  // namespace viewtide::test

// What a refresh does when the server fails a command.

#include <fmt/core.h>

#include <csignal>

#include "support/proxy.h"
#include "support/scenario.h"

namespace viewtide::test {
namespace {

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
  // Too large for the cache, and too slow for the time limit.
  for (const int code : {388, 290}) {
    Scenario view;
    view.define("[]");
    view.insert_numbered(0, 1);
    view.refresh();
    view.insert_numbered(1, 101);
    const FailPoint large = fail_command(view.db.client(), "insert", code, 2, view.db.name() + ".v");
    view.refresh("{ rows_written: 100 }");
    const auto inserts =
        view.db.aggregate("system.profile", js("[{ $match: { ns: /\\.v$/, ninserted: { $gt: 1 } } }]"));
    ASSERT_EQ(inserts.size(), 4U);
    EXPECT_EQ(inserts[0]["ninserted"].as_int64(), 25);
  }
}

TEST(Overload, IsNotBlamedOnADocument) {
  for (const int code : {202, 250, 407, 450}) {
    Scenario view;
    view.define(kSums, "on_error = 'quarantine'");
    view.insert_numbered(0, 1);
    const auto paused = view.pause_at("scan_started");
    ASSERT_TRUE(paused);
    const FailPoint busy = fail_command(view.db.client(), "aggregate", code, 2, view.db.name() + ".src");
    paused->signal(SIGCONT);
    EXPECT_TRUE(ended(paused->wait(), 0, R"("quarantined": 0)")) << code;
    EXPECT_TRUE(view.exact());
  }
}

// Wherever one or two commands in a row fail with a code that means nothing to us.
TEST(UnknownCodes, NeverRemoveAGoodRow) {
  const std::string pipeline = "[{ $group: { _id: '$k', sum: { $sum: '$n' } } }, { $set: { seen: true } }]";
  for (const std::string strategy : {"delta", "bucket", "full"}) {
    Scenario view;
    view.db.run(js("{ create: 'src', changeStreamPreAndPostImages: { enabled: true } }"));
    view.define(pipeline, "on_error = 'quarantine'\nstrategy = '" + strategy + "'");
    view.insert_numbered(0, 3);
    view.refresh();
    for (const auto& [command, step] : {std::pair("aggregate", strategy == "full" ? "leased" : "detected"),
                                        std::pair("aggregate", strategy == "delta"    ? "committed"
                                                               : strategy == "bucket" ? "merging"
                                                                                      : "leased"),
                                        std::pair("update", "leased")}) {
      for (const int times : {1, 2, 3}) {
        SCOPED_TRACE(fmt::format("{}: {} {} times after {}", strategy, command, times, step));
        view.update("{ _id: 1 }", "{ $inc: { n: 1 } }");
        const auto paused = view.pause_at(step);
        ASSERT_TRUE(paused);
        const FailPoint odd = fail_command(view.db.client(), command, 4'242'400, times);
        paused->signal(SIGCONT);
        const Exited exited = paused->wait();
        EXPECT_GE(odd.turn_off(), 1);
        EXPECT_TRUE(exited.status == 0 ? view.exact() : ended(exited, 1, "4242400"));
        EXPECT_EQ(view.db.find("v").size(), 3U);
        view.refresh("{ quarantined: 0 }");
      }
    }
  }
}

TEST(UnknownCodes, InEveryUpdateRemoveNoBucket) {
  Scenario view;
  view.db.run(js("{ create: 'src', changeStreamPreAndPostImages: { enabled: true } }"));
  view.define(kSums, "on_error = 'quarantine'\nstrategy = 'bucket'");
  view.insert_numbered(0, 3);
  view.refresh();
  view.update("{}", "{ $set: { n: Timestamp(0, 0) } }");
  view.define("[{ $group: { _id: '$k', most: { $max: '$n' } } }]",
              "on_error = 'quarantine'\nstrategy = 'bucket'");
  const FailPoint odd = fail_command(view.db.client(), "update", 4'242'400, 100, view.db.name() + ".v");
  EXPECT_TRUE(ended(view.project.run({"refresh"}), 1, "4242400"));
  EXPECT_EQ(view.db.find("v").size(), 3U);
}

// A damaged index of a joined collection fails every query that has a document, and none that has not.
TEST(Corruption, IsNotBlamedOnADocument) {
  using namespace std::string_literals;
  Scenario view;
  const Proxy damaged(replica_set().member(0).port(), "code\0\xf1\0\0\0"s,
                      "code\0\x2d\x01\0\0"s);  // 241 to 301
  view.uri = fmt::format("mongodb://127.0.0.1:{}/?directConnection=true", damaged.port());
  view.define("[{ $set: { n: { $toInt: '$n' } } }]", "on_error = 'quarantine'");
  view.insert_numbered(0, 3);
  view.refresh();
  view.update("{}", "{ $set: { n: 'fails' } }");
  EXPECT_TRUE(ended(view.project.run({"refresh"}), 1, "code 301"));
  EXPECT_EQ(view.db.find("v").size(), 3U);
}

TEST(HostedServers, ARefusalByAtlasIsOneOfAPrivilege) {
  Scenario view;
  view.db.run(js("{ create: 'src', changeStreamPreAndPostImages: { enabled: true } }"));
  view.define(kSums, "strategy = 'bucket'");
  view.insert_numbered(0, 20);
  view.refresh();
  {
    const FailPoint no_oplog = fail_command(view.db.client(), "find", 8000, 1, "local.oplog.rs");
    EXPECT_TRUE(has_fields(view.status(), js("{ state: 'fresh', oplog_headroom_seconds: null }")));
  }
  view.remove("{ _id: 1 }");
  ASSERT_TRUE(view.pause_at("merging"));
  {
    const FailPoint no_operations = fail_command(view.db.client(), "aggregate", 8000, 2);
    EXPECT_TRUE(ended(view.project.run({"refresh"}), 0, "refuses $currentOp"));
  }
  EXPECT_TRUE(view.exact());
  const FailPoint no_writes = fail_command(view.db.client(), "findAndModify", 8000);
  EXPECT_TRUE(ended(view.project.run({"refresh"}), 1, "Atlas refuses the `update` action"));
}

TEST(HostedServers, ALimitOnEveryQueryIsNamed) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 20);
  const auto paused = view.pause_at("scan_started");
  ASSERT_TRUE(paused);
  const FailPoint limit = fail_command(view.db.client(), "aggregate", 50);
  paused->signal(SIGCONT);
  EXPECT_TRUE(ended(paused->wait(), 1, "defaultMaxTimeMS"));
}

TEST(HostedServers, OneThatGivesNoOperationTimeIsRefused) {
  Scenario view;
  const Proxy imitation(replica_set().member(0).port(), "operationTime", "operationTimX");
  view.uri = fmt::format("mongodb://127.0.0.1:{}/?directConnection=true", imitation.port());
  view.define(kSums);
  view.insert_numbered(0, 20);
  EXPECT_TRUE(ended(view.project.run({"refresh"}), 1, "no operationTime"));
  EXPECT_TRUE(view.db.find("v").empty());
}

}  // namespace
}  // namespace viewtide::test

// What a refresh does when the server fails a command.

#include <csignal>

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

}  // namespace
}  // namespace viewtide::test

// Views on the server's real clock, under `viewtide run`.

#include "support/serving.h"

namespace viewtide::test {
namespace {

using bson::doc;
using namespace std::chrono_literals;

constexpr std::string_view kUnexpired = "[{ $match: { $expr: { $gt: ['$until', '$$NOW'] } } }]";

Date now_on_server(const Scenario& view) { return view.db.run(doc("hello", 1))["localTime"].as_date(); }

TEST(Clock, ARowLeavesAtItsBoundaryAndTheViewIsOtherwiseIdle) {
  Scenario view;
  view.define(kUnexpired, "reconcile = '1s'\n[views.count]\nsource = 'v'\npipeline = \"[{ $count: 'n' }]\"");
  view.insert_numbered(0, 1000);
  view.update("{}", "{ $set: { until: ISODate('2999-01-01') } }");
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  for (int id = 0; id < 3; ++id) {
    const Date boundary = now_on_server(view) + 700ms * (id + 1);
    view.db.update("src", doc("_id", id), doc("$set", doc("until", boundary)));
    poll_until("the boundary has passed", [&] { return now_on_server(view) > boundary; });
    // `wait` knows that a row was due to change.
    view.project.must_run({"wait"});
    EXPECT_TRUE(view.exact());
    EXPECT_EQ(view.db.find("count").at(0)["n"].as_int64(), 999 - id);
  }
  EXPECT_FALSE(service.has_logged("drift"));
}

TEST(Clock, NoWriteIsNeededAndNothingElseIsRead) {
  Scenario view;
  view.define(kUnexpired);
  view.insert_numbered(0, 1000);
  view.update("{}", "{ $set: { until: ISODate('2999-01-01') } }");
  const Service service = view.project.serve();
  const Date boundary = now_on_server(view) + 4s;
  view.db.update("src", doc("_id", 0), doc("$set", doc("until", boundary)));
  view.project.must_run({"wait"});
  view.take_work();
  poll_until("the row has left", [&] { return view.db.find("v").size() == 999; });
  const Work work = view.take_work();
  EXPECT_EQ(work.scans, 0);
  EXPECT_LE(work.source_reads, 30);
  EXPECT_GE(now_on_server(view), boundary);
}

}  // namespace
}  // namespace viewtide::test

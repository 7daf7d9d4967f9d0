// A worker that stands by keeps its local state warm, and takes over without reading the source again.

#include <fmt/core.h>

#include <csignal>

#include "support/serving.h"

namespace viewtide::test {
namespace {

// Two workers with a state folder each. The first begins as the holder.
class WorkerPair {
 public:
  explicit WorkerPair(const Scenario& view) : view_(view), projects_{&view.project, &other_} {
    other_.configure(view.toml());
    services_[0] = view.project.serve();
    EXPECT_TRUE(catches_up(view));
    start_standby();
  }

  const Service& holder() const { return services_.at(holder_); }
  const Service& standby() const { return services_.at(1 - holder_); }

  void start_standby() {
    services_.at(1 - holder_) = projects_.at(1 - holder_)->serve();
    poll_until("it stands by", [&] { return standby().has_logged("v: standing by"); });
    if (contains(view_.toml(), "cold")) return;
    poll_until("it is warm", [&] { return standby().has_logged("v: warm"); });
  }

  void end_holder(int signal) {
    holder().process->signal(signal);
    holder().process->wait();
    holder_ = 1 - holder_;
  }

  // Its first refresh is the one that compares.
  void await_takeover() const {
    poll_until("it has refreshed",
               [&] { return contains(http_get(holder().url + "metrics"), "duration_seconds_count"); });
  }

 private:
  const Scenario& view_;
  harness::Project other_;
  std::array<const harness::Project*, 2> projects_;
  std::array<Service, 2> services_;
  size_t holder_ = 0;
};

void restart_in_turn(Scenario& view, int documents) {
  WorkerPair workers(view);
  view.take_work();
  for (const int signal : {SIGTERM, SIGKILL, SIGTERM, SIGKILL}) {
    view.update("{ _id: { $lt: 5 } }", "{ $inc: { n: 1 } }");
    ASSERT_TRUE(ended(view.project.run({"wait", "v"}), 0));
    workers.end_holder(signal);
    view.update("{ _id: 7 }", "{ $inc: { k: 1 } }");
    workers.await_takeover();
    EXPECT_FALSE(workers.holder().has_logged("rescan")) << workers.holder().process->errors_so_far();
    workers.start_standby();
    EXPECT_FALSE(workers.standby().has_logged("reading the source"));
  }
  const Work work = view.take_work();
  EXPECT_LT(work.input_reads, documents / 2);
  EXPECT_TRUE(catches_up(view));
}

TEST(WarmStandby, FourRestartsInTurnScanNothing) {
  Scenario view;
  view.top_settings = "lease = '2s'";
  view.define(kSums);
  view.insert_numbered(0, 100'000);
  restart_in_turn(view, 1000);
}

TEST(WarmStandby, WithAJoinAndTheClock) {
  Scenario view;
  view.top_settings = "lease = '2s'";
  view.define(
      "[{ $match: { $expr: { $gt: ['$until', '$$NOW'] } } }, "
      "{ $lookup: { from: 'names', localField: 'k', foreignField: '_id', as: 'name' } }, "
      "{ $group: { _id: { $first: '$name.k' }, sum: { $sum: '$n' } } }]");
  view.insert_numbered(0, 2000);
  view.insert_numbered(0, 20, 3, "names");
  view.update("{}", "{ $set: { until: ISODate('2999-01-01') } }");
  restart_in_turn(view, 2000);
}

TEST(WarmStandby, WithAWriteBack) {
  Scenario view;
  view.top_settings = "lease = '2s'";
  view.define(
      "[{ $group: { _id: '$k', sum: { $sum: '$n' } } }, { $merge: { into: 'v', whenNotMatched: 'discard' } "
      "}]");
  view.write_back = {.owned = {"sum"}};
  view.insert_numbered(0, 2000);
  view.insert_numbered(0, 20, 3, "v");
  restart_in_turn(view, 2000);
}

// To the standby's state, a document that came and went has changed nothing.
TEST(WarmStandby, MendsARowThatTheHolderWroteAndThatHasChangedBack) {
  Scenario view;
  view.top_settings = "lease = '10m'";
  view.define(kSums);
  view.insert_numbered(0, 20);
  WorkerPair workers(view);
  view.insert("[{ _id: 'new', k: 'new', n: 1 }, { _id: 'more', k: 1, n: 1 }]");
  ASSERT_TRUE(catches_up(view));
  workers.standby().process->signal(SIGSTOP);
  workers.end_holder(SIGTERM);
  view.remove("{ _id: { $type: 'string' } }");
  view.take_work();
  workers.holder().process->signal(SIGCONT);
  workers.await_takeover();
  const Work work = view.take_work();
  EXPECT_EQ(work.scans, 0);
  EXPECT_EQ(work.target_writes, 2);
  EXPECT_TRUE(view.exact());
}

TEST(WarmStandby, WritesNoRowAndNoRecord) {
  Scenario view;
  view.top_settings = "lease = '1s'";
  view.define(kSums, "refresh = '1h'");
  view.insert_numbered(0, 20);
  const Service holder = view.project.serve();
  poll_until("it is built", [&] { return holder.has_logged("v: build,"); });
  const auto record = view.db.find("_viewtide.views");
  const auto rows = view.db.find("v");
  view.remove("{ _id: 5 }");
  const harness::Project other;
  other.configure(view.toml());
  const Service standby = other.serve();
  poll_until("it is warm", [&] { return standby.has_logged("v: warm"); });
  EXPECT_TRUE(view.db.find("_viewtide.views") == record);
  EXPECT_TRUE(view.db.find("v") == rows);
}

// The write leaves the watermark alone, so only reading the source again finds it.
TEST(WarmStandby, DoesNotBringBackWhatARebuildHasMended) {
  Scenario view;
  view.top_settings = "lease = '10m'";
  view.define(kSums, "[sources.src]\nwatermark = 'n'");
  view.insert_numbered(0, 20);
  WorkerPair workers(view);
  view.update("{ _id: 3 }", "{ $set: { k: 'moved' } }");
  view.project.must_run({"rebuild", "v"});
  workers.end_holder(SIGTERM);
  workers.await_takeover();
  EXPECT_TRUE(view.exact());
}

TEST(WarmStandby, SweepsForTheDeletesThatTheHolderHasFound) {
  Scenario view(standalone());
  view.top_settings = "lease = '10m'";
  view.define(kSums, "reconcile = '300ms'\n[sources.src]\nwatermark = 'n'");
  view.insert_numbered(0, 20);
  WorkerPair workers(view);
  view.remove("{ _id: 3 }");
  poll_until("the holder has swept", [&] { return static_cast<bool>(view.exact()); });
  workers.standby().process->signal(SIGSTOP);
  workers.end_holder(SIGTERM);
  view.take_work();
  workers.holder().process->signal(SIGCONT);
  workers.await_takeover();
  EXPECT_EQ(view.take_work().target_writes, 0);
  EXPECT_FALSE(workers.holder().has_logged("rescan"));
}

TEST(WarmStandby, OneThatIsKilledAsItCatchesUpGoesOnFromThere) {
  for (const char* step : {"scan_started", "evaluated", "committed", "standby_caught_up"}) {
    SCOPED_TRACE(step);
    Scenario view;
    view.define(kSums, "batch_size = 7");
    view.insert_numbered(0, 30);
    const Service holder = view.project.serve();
    ASSERT_TRUE(catches_up(view));
    const harness::Project other;
    other.configure(view.toml());
    ASSERT_TRUE(other.serve({}, {{"VIEWTIDE_PAUSE_AT", step}}).process->wait_until_stopped());
    view.remove("{ _id: { $in: [2, 25] } }");
    ASSERT_TRUE(catches_up(view));
    holder.stop();
    view.update("{ _id: 3 }", "{ $inc: { n: 1 } }");
    const Service next = other.serve();
    EXPECT_TRUE(catches_up(view));
    EXPECT_FALSE(next.has_logged("rescanning"));
  }
}

TEST(ColdStandby, KeepsNoStateAndRescans) {
  Scenario view;
  view.top_settings = "standby = 'cold'";
  view.define(kSums);
  view.insert_numbered(0, 20);
  WorkerPair workers(view);
  workers.end_holder(SIGTERM);
  poll_until("it has rescanned",
             [&] { return workers.holder().has_logged("rescanning, because there is no local state"); });
  workers.await_takeover();
  workers.start_standby();
  workers.end_holder(SIGTERM);
  poll_until("so has the first",
             [&] { return workers.holder().has_logged("rescanning, because the local state is not"); });
  EXPECT_TRUE(catches_up(view));
}

}  // namespace
}  // namespace viewtide::test

// `viewtide run` on a machine that is slow, full or short of something.

#include <fmt/core.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "support/serving.h"

namespace viewtide::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kHeld = R"(viewtide_lease_held{view="v"})";

TEST(SickWorker, StepsAsideAndDoesNotAskForTheViewBack) {
  Scenario view;
  view.top_settings = "lease = '2s'";
  view.define(kSums);
  view.insert_numbered(0, 20);
  const Service sick = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  const harness::Project elsewhere;
  elsewhere.configure(view.toml());
  const Service standby = elsewhere.serve();
  poll_until("it stands by", [&] { return standby.has_logged("standing by"); });

  // To a process, a limit on the size of its files is a full disk.
  const rlimit full{0, RLIM_INFINITY};
  prlimit(sick.process->id(), RLIMIT_FSIZE, &full, nullptr);
  view.remove("{ _id: 5 }");
  poll_until("the standby has taken over", [&] { return metric(standby, kHeld) == 1; });
  EXPECT_TRUE(catches_up(view));
  EXPECT_EQ(metric(sick, kHeld), 0);
}

TEST(SickWorker, ThatIsAloneRecoversWithItsDisk) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 20);
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  rlimit size{0, RLIM_INFINITY};
  prlimit(service.process->id(), RLIMIT_FSIZE, &size, nullptr);
  view.remove("{ _id: 5 }");
  poll_until("it has given up the lease", [&] { return view.status()["holder"].is_nullish(); });
  EXPECT_TRUE(has_fields(view.status(), js("{ state: 'failed', error: 'free space' }")));
  size.rlim_cur = RLIM_INFINITY;
  prlimit(service.process->id(), RLIMIT_FSIZE, &size, nullptr);
  EXPECT_TRUE(catches_up(view));
}

TEST(FailureToStart, ShowsInTheStatus) {
  Scenario view;
  view.define(kSums);
  const Service service = view.project.serve();
  await_state(view, "failed");
  EXPECT_TRUE(has_fields(view.status(), js("{ error: 'does not exist' }")));
  view.insert_numbered(0, 20);
  ASSERT_TRUE(catches_up(view));
  EXPECT_TRUE(has_fields(view.status(), js("{ state: 'fresh', error: null }")));
}

class OpenFiles : public testing::Test {
 protected:
  static constexpr int kViews = 20;

  OpenFiles() {
    std::string more;
    for (int i = 1; i < kViews; ++i) more += fmt::format("[views.v{}]\nsource = 'src'\npipeline = '[]'\n", i);
    view.define(kSums, more);
    view.insert_numbered(0, 20);
  }

  harness::Process serve_under(const std::string& limit) const {
    return harness::Process({"bash", "-c", "ulimit " + limit + R"( && exec "$@")", "bash", harness::program(),
                             "-c", view.project.config_path(), "run"},
                            {{"VIEWTIDE_LISTEN", ""}});
  }

  Scenario view;
};

TEST_F(OpenFiles, TheSoftLimitIsRaised) {
  const harness::Process service = serve_under("-Sn 64");
  EXPECT_TRUE(ended(view.project.run({"wait"}), 0));
  EXPECT_FALSE(contains(service.errors_so_far(), "error"));
}

TEST_F(OpenFiles, TheHardLimitIsNamed) {
  const harness::Process service = serve_under("-n 64");
  poll_until("it has named the limit", [&] {
    return static_cast<bool>(contains(service.errors_so_far(), "hard limit of 64 open files"));
  });
  EXPECT_FALSE(contains(service.errors_so_far(), "Check the"));
}

// The definition that it finds on record is only just older than its own.
TEST(SlowMachine, DoesNotTakeItsOwnEditForAnothers) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 20);
  view.refresh();
  view.define("[{ $group: { _id: '$k' } }]");
  const FailPoint slow(
      view.db.client(), "failCommand", "{ times: 2 }",
      "{ appName: 'viewtide', failCommands: ['listCollections'], blockConnection: true, blockTimeMS: 1500 }");
  view.refresh("{ mode: 'rescan' }");
}

TEST(ScratchFolders, OfAKilledProcessGoAtTheNextStart) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 20);
  view.refresh();
  const state::ScratchDirectory temporary;
  const harness::Environment environment{{"TMPDIR", temporary.path()}};
  fs::create_directory(temporary.path() + "/viewtide-notes");
  const auto folders = [&] {
    return std::distance(fs::directory_iterator(temporary.path()), fs::directory_iterator());
  };
  auto verifying =
      view.project.start({"verify"}, {{"TMPDIR", temporary.path()}, {"VIEWTIDE_PAUSE_AT", "expected"}});
  ASSERT_TRUE(verifying->wait_until_stopped());
  view.project.serve({}, environment).stop();
  EXPECT_EQ(folders(), 2);  // one that is in use stays
  verifying.reset();
  view.project.serve({}, environment).stop();
  EXPECT_EQ(folders(), 1);
}

}  // namespace

}  // namespace viewtide::test

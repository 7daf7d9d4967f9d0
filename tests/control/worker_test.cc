// Several workers, and state folders that are locked, stale, damaged or full.

#include <csignal>
#include <filesystem>
#include <set>

#include "mongo/catalog.h"
#include "support/scenario.h"

namespace viewtide::test {
namespace {

namespace fs = std::filesystem;
using harness::Project;

constexpr std::string_view kSumsAndMaxima =
    "[{ $group: { _id: '$k', sum: { $sum: '$n' }, max: { $max: '$n' } } }]";

TEST(Workers, OneFolderServesOneProcess) {
  Scenario view;
  view.define(kSumsAndMaxima);
  view.insert_numbered(0, 20);
  const auto first = view.pause_at("leased");
  ASSERT_TRUE(first);
  EXPECT_TRUE(ended(view.project.run({"refresh"}), 4, "another process is using"));
  EXPECT_TRUE(view.status()["holder"].is(bson::Type::string));
}

TEST(Workers, ALeaseKeepsOthersOutUntilItIsGivenUp) {
  Scenario view;
  view.define(kSumsAndMaxima);
  view.insert_numbered(0, 20);
  const Project other;
  other.configure(view.toml());
  const auto first = view.pause_at("committed");
  ASSERT_TRUE(first);
  EXPECT_TRUE(ended(other.run({"refresh"}), 4, "holds this view"));
  EXPECT_TRUE(ended(other.run({"drop", "v"}), 4, "holds this view"));
  first->signal(SIGCONT);
  EXPECT_TRUE(ended(first->wait(), 0));

  view.remove("{ _id: 1 }");
  EXPECT_TRUE(ended(other.run({"refresh"}), 0, "rescan"));
  view.remove("{ _id: 2 }");
  view.refresh_and_confirm("{ mode: 'rescan', rows_written: 1 }");
}

TEST(Workers, ALongRefreshRenewsItsLease) {
  Scenario view;
  view.top_settings = "lease = '3s'";
  view.define(kSumsAndMaxima, "max_documents_per_second = 10");
  view.insert_numbered(0, 1000);
  const auto slow = view.project.start({"refresh"});
  const auto expiry = [&] {
    const auto leases = view.db.find("_viewtide.leases");
    return leases.empty() ? Date() : leases[0]["expiresAt"].as_date();
  };
  harness::poll_until("the lease is taken", [&] { return expiry() != Date(); });
  const Date first = expiry();
  harness::poll_until("the lease is renewed", [&] { return expiry() > first; });
  EXPECT_TRUE(slow->running()) << "1000 documents at 10 a second";
}

// The server holds each request for the lease back, which leaves any time that the worker has read behind its
// own.
TEST(Workers, ALeaseBeginsAndEndsByTheServersClock) {
  Scenario view;
  view.top_settings = "lease = '1s'";
  view.define(kSumsAndMaxima);
  view.insert_numbered(0, 10);
  view.refresh();
  const auto hold_back = [&] {
    return FailPoint(
        view.db.client(), "failCommand", "{ times: 1 }",
        "{ appName: 'viewtide', failCommands: ['findAndModify'], blockConnection: true, blockTimeMS: 1200 }");
  };
  const Date started = mongo::describe_deployment(view.db.client()).now;
  std::unique_ptr<harness::Process> holder;
  {
    const FailPoint late = hold_back();
    holder = view.pause_at("leased");
  }
  ASSERT_TRUE(holder);
  const Date expiry = view.db.find("_viewtide.leases").at(0)["expiresAt"].as_date();
  EXPECT_GE((expiry - started).count(), 2100);

  // This request is sent before the lease has ended, and arrives after.
  const Project other;
  other.configure(view.toml());
  const FailPoint late = hold_back();
  EXPECT_TRUE(ended(other.run({"refresh"}), 0));
}

TEST(Workers, OneThatWakesPastItsLeaseWritesNothing) {
  for (const std::string strategy : {"delta", "full"}) {
    for (const char* step : {"leased", "evaluated", "rows_sent", "rows_committed"}) {
      SCOPED_TRACE(strategy + " " + step);
      Scenario view;
      view.top_settings = "lease = '1s'";
      view.define(kSumsAndMaxima, "batch_size = 4\nstrategy = '" + strategy + "'");
      view.insert_numbered(0, 10);
      view.refresh();
      view.insert_numbered(10, 30, 30);
      const auto sleeper = view.pause_at(step);
      ASSERT_TRUE(sleeper);

      view.remove("{ _id: { $gte: 10 } }");
      ASSERT_TRUE(ended(view.take_over(), 0));
      sleeper->signal(SIGCONT);
      EXPECT_TRUE(ended(sleeper->wait(), 4, "another worker"));
      EXPECT_TRUE(view.exact());
      EXPECT_TRUE(has_fields(view.status(), js("{ state: 'fresh' }")));
    }
  }
}

TEST(Workers, OneThatFixedAnOldSliceDoesNotPublishIt) {
  Scenario view;
  view.define(kSumsAndMaxima);
  view.insert_numbered(0, 10);
  view.refresh();
  const auto sleeper = view.pause_at("slice_fixed");
  ASSERT_TRUE(sleeper);
  view.remove("{ _id: 3 }");
  ASSERT_TRUE(ended(view.take_over(), 0));
  sleeper->signal(SIGCONT);
  EXPECT_TRUE(ended(sleeper->wait(), 0, "trying again"));
  EXPECT_TRUE(view.exact());
}

TEST(Workers, ALateBuildNeverReplacesTheTarget) {
  Scenario view;
  view.top_settings = "lease = '1s'";
  view.define(kSumsAndMaxima, "batch_size = 4");
  view.insert_numbered(0, 10);
  const auto sleeper = view.pause_at("staged");
  ASSERT_TRUE(sleeper);
  view.remove("{ _id: 9 }");
  ASSERT_TRUE(ended(view.take_over(), 0));
  sleeper->signal(SIGCONT);
  EXPECT_TRUE(ended(sleeper->wait(), 4));
  EXPECT_TRUE(view.exact());
  EXPECT_TRUE(
      view.db.run(js("{ listCollections: 1, filter: { name: /staging/ } }"))["cursor"]["firstBatch"].empty());
}

TEST(Workers, ACollectionThatAppearsDuringABuildIsLeftAlone) {
  Scenario view;
  view.define(kSumsAndMaxima);
  view.insert_numbered(0, 10);
  const auto building = view.pause_at("staged");
  ASSERT_TRUE(building);
  view.db.insert("v", js("[{ _id: 'theirs' }]"));
  building->signal(SIGCONT);
  EXPECT_TRUE(ended(building->wait(), 1, "--adopt"));
  EXPECT_TRUE(ended(view.project.run({"refresh"}), 1, "--adopt"));
  EXPECT_EQ(bson::to_text(bson::array_of(view.db.find("v"))), "[{ _id: 'theirs' }]");
}

TEST(Workers, OneThatFindsItsViewRedefinedStandsDown) {
  Scenario view;
  view.define(kSumsAndMaxima);
  view.insert_numbered(0, 10);
  view.refresh();
  const auto sleeper = view.pause_at("slice_fixed");
  ASSERT_TRUE(sleeper);
  view.define("[{ $match: { k: 1 } }]");
  ASSERT_TRUE(ended(view.take_over(), 0));
  sleeper->signal(SIGCONT);
  EXPECT_TRUE(ended(sleeper->wait(), 4, "redefined"));
  EXPECT_TRUE(view.exact());
}

TEST(Workers, ATargetHasOneOwnerAcrossFiles) {
  Scenario view;
  view.define(kSumsAndMaxima);
  view.insert_numbered(0, 10);
  view.refresh();
  const Project other;
  other.configure("uri = '" + view.uri + "'\ndatabase = '" + view.db.name() +
                  "'\n[views.rival]\nsource = 'src'\ntarget = 'v'\npipeline = '[]'");
  EXPECT_TRUE(ended(other.run({"refresh", "--adopt", "rival"}), 1, "belongs to the view `v`"));
  EXPECT_TRUE(view.exact());
  EXPECT_TRUE(ended(other.run({"drop", "v"}), 0, "stays"));
  EXPECT_TRUE(ended(other.run({"rebuild", "--adopt", "--yes", "rival"}), 0));
}

TEST(StateFolder, AnOldCopyIsNotTrusted) {
  Scenario view;
  view.define(kSumsAndMaxima);
  view.insert_numbered(0, 10);
  view.refresh();
  const std::string backup = view.project.path() + "/backup";
  fs::copy(view.project.state_path(), backup, fs::copy_options::recursive);
  view.update("{ _id: 1 }", "{ $inc: { n: 1 } }");
  view.refresh();
  view.update("{ _id: 1 }", "{ $inc: { n: -1 } }");
  fs::remove_all(view.project.state_path());
  fs::rename(backup, view.project.state_path());
  view.refresh_and_confirm("{ mode: 'rescan', reason: 'not the one', rows_written: 1 }");
}

TEST(StateFolder, IsNotTrustedOverRecordsRestoredFromABackup) {
  Scenario view;
  view.define(kSumsAndMaxima);
  view.insert_numbered(0, 10);
  view.refresh();
  const auto rows = view.db.find("v");
  const auto records = view.db.find("_viewtide.views");
  view.update("{ _id: 1 }", "{ $inc: { n: 1 } }");
  view.refresh();
  view.db.update("v", js("{ _id: 1 }"), rows.at(1));
  view.db.update("_viewtide.views", js("{}"), records.at(0));
  view.refresh_and_confirm("{ mode: 'rescan', rows_written: 1 }");
}

TEST(StateFolder, AnyFileCutShortGivesNoWrongRow) {
  Scenario view;
  view.define(kSumsAndMaxima);
  view.insert_numbered(0, 40'000);
  view.refresh();
  int rescans = 0;
  for (const std::string kind : {".sst", ".log", "MANIFEST", "CURRENT", "OPTIONS", "IDENTITY", "identity"}) {
    SCOPED_TRACE(kind);
    view.update("{ _id: { $lt: 20 } }", "{ $inc: { n: 1 } }");
    view.refresh();
    int cut = 0;
    for (const auto& file : fs::recursive_directory_iterator(view.project.state_path())) {
      if (!file.is_regular_file() || !contains(file.path().filename(), kind)) continue;
      fs::resize_file(file, file.file_size() / 2);
      ++cut;
    }
    EXPECT_GT(cut, 0);
    view.update("{ _id: { $lt: 20 } }", "{ $inc: { n: -1 } }");
    rescans += view.refresh()["mode"].as_string() == "rescan" ? 1 : 0;
  }
  EXPECT_GE(rescans, 3);
}

// A limit on the size of files fails writes as a full disk does, and needs no privilege.
TEST(StateFolder, AHoleInItsLogMeansARescan) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 20);
  view.refresh();
  for (int id = 1; id <= 2; ++id) {
    view.remove("{ _id: " + std::to_string(id) + " }");
    view.refresh("{ mode: 'incremental' }");
  }
  std::set<std::filesystem::path> logs;
  for (const auto& file : std::filesystem::recursive_directory_iterator(view.project.state_path())) {
    if (file.path().extension() == ".log") logs.insert(file.path());
  }
  ASSERT_GE(logs.size(), 3);
  std::filesystem::resize_file(*std::next(logs.begin()), 0);
  view.remove("{ _id: 11 }");
  view.refresh("{ mode: 'rescan', reason: 'a part of its log is missing' }");
}

TEST(StateFolder, AFullDiskIsAClearErrorAndLosesNothing) {
  Scenario view;
  view.define(kSumsAndMaxima);
  view.insert_numbered(0, 10);
  view.refresh();
  const auto before = view.db.find("v");
  view.insert_numbered(10, 5000);
  harness::Process limited({"bash", "-c", R"(trap '' XFSZ; ulimit -f 64; exec "$@")", "bash",
                            harness::program(), "-c", view.project.config_path(), "refresh"});
  EXPECT_TRUE(ended(limited.wait(), 1, "free space"));
  EXPECT_TRUE(view.db.find("v") == before);
  view.refresh_and_confirm("{ mode: 'incremental' }");
}

TEST(Records, FromANewerReleaseAreLeftAlone) {
  Scenario view;
  view.define(kSumsAndMaxima);
  view.insert_numbered(0, 10);
  view.refresh();
  EXPECT_TRUE(has_fields(view.db.find("_viewtide.views").at(0),
                         js("{ _id: 'v', format: 1, state: 'fresh', asOf: 'ISODate', staleAt: 'ISODate' }")));
  view.db.update("_viewtide.views", js("{}"), js("{ $set: { format: 99 } }"));
  EXPECT_TRUE(ended(view.project.run({"refresh"}), 1, "newer release"));
}

}  // namespace
}  // namespace viewtide::test

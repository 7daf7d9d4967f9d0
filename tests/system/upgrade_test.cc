#include <fmt/core.h>

#include <filesystem>

#include "bson/print.h"
#include "mongo/cursor.h"
#include "state/layout.h"
#include "strategy/delta/local_checkpoint.h"
#include "support/scenario.h"

// What each release stored is in releases/, and must open in this one.
namespace viewtide::test {
namespace {

using bson::doc;
namespace fs = std::filesystem;

constexpr std::string_view kFixtures = VIEWTIDE_ROOT "/tests/releases";

// The set's name and the collections' UUIDs are part of what is stored. A new set's oplog reaches back to any
// time.
class Site {
 public:
  explicit Site(const fs::path& fixture) { fs::copy(fixture / "viewtide.toml", project.path()); }

  Exited run(const std::string& program, const Words& arguments) const {
    Words command{program, "-c", project.config_path(), "--json"};
    command.insert(command.end(), arguments.begin(), arguments.end());
    return harness::Process(command, {{"VIEWTIDE_URI", cluster.uri()}}).wait();
  }

  void restore(const fs::path& fixture) const {
    fs::copy(fixture / "state", project.state_path(), fs::copy_options::recursive);
    const bson::Owned collections = js(harness::read_file(fixture / "collections.js"));
    for (const auto& [name, collection] : collections) {
      db.restore({std::string(name), collection["uuid"], doc(), collection["documents"]});
    }
  }

  void save(const fs::path& fixture) {
    fs::copy(project.state_path(), fixture / "state", fs::copy_options::recursive);
    std::string text = "{\n";
    mongo::Cursor(cluster.client(), "shop", doc("listCollections", 1)).for_each([&](bson::Value collection) {
      text += fmt::format("{}: {{ uuid: {}, documents: [\n", bson::to_text(collection["name"]),
                          bson::to_text(collection["info"]["uuid"]));
      for (const bson::Owned& document : db.find(std::string(collection["name"].as_string()))) {
        text += bson::to_text(document) + ",\n";
      }
      text += "] },\n";
    });
    harness::write_file(fixture / "collections.js", text + "}\n");
  }

  Cluster cluster{{.name = "release"}};
  harness::Database db{cluster.client(), "shop"};
  harness::Project project;
};

TEST(Upgrade, EveryReleasesViewsGoOnWithNoRowRewritten) {
  int fixtures = 0;
  for (const auto& fixture : fs::directory_iterator(kFixtures)) {
    SCOPED_TRACE(fixture.path());
    Site site(fixture);
    site.restore(fixture);
    const std::vector<bson::Owned> before = harness::json_lines(site.run(harness::program(), {"status"}));
    const Exited first = site.run(harness::program(), {"refresh"});
    const std::vector<bson::Owned> reports = harness::json_lines(first);
    ASSERT_EQ(reports.size(), before.size());
    int status = 0;
    for (size_t i = 0; i < reports.size(); ++i) {
      const bson::Owned& report = reports[i];
      const std::string view(report["view"].as_string());
      EXPECT_EQ(report["quarantined"].as_int64(), before[i]["quarantined"].as_int64()) << first.out;
      if (report["quarantined"].as_int64() > 0) status = 5;
      EXPECT_TRUE(has_fields(report, js("{ rows_written: 0, rows_deleted: 0 }")));
      if (report["strategy"].as_string() != "delta") continue;
      EXPECT_TRUE(contains(
          first.err, view + ": rescanning, because the " +
                         (view.starts_with("was_full") ? "view was kept in full"
                                                       : "local state was written by an older release")));
    }
    ASSERT_TRUE(ended(first, status));

    site.db.update("orders", js("{ _id: 109 }"), js("{ $set: { k: 0, n: 0.5, at: 1000 } }"));
    const Exited second = site.run(harness::program(), {"refresh"});
    ASSERT_TRUE(ended(second, status));
    for (const bson::Owned& report : harness::json_lines(second)) {
      EXPECT_EQ(report["mode"].as_string(), "incremental") << second.out;
      EXPECT_GT(report["rows_written"].as_int64() + report["late_changes"].as_int64(), 0) << second.out;
    }
    EXPECT_TRUE(ended(site.run(harness::program(), {"verify"}), status));
    EXPECT_TRUE(ended(site.run(harness::program(), {"history"}), 0, R"("mode": "build")"));
    ++fixtures;
  }
  EXPECT_GE(fixtures, 4);
}

// That release took a plain $merge for a replace, so all that its targets hold is the views' own.
TEST(Upgrade, APlainMergeOwnsWhatItHasWritten) {
  const fs::path fixture = fs::path(kFixtures) / "format-3-merge";
  Site site(fixture);
  site.restore(fixture);
  site.db.update("orders", doc(), js("{ $unset: { sold: 1 } }"));
  site.db.remove("orders", js("{ k: 1 }"));
  ASSERT_TRUE(ended(site.run(harness::program(), {"refresh"}), 0));
  EXPECT_EQ(difference(site.db.aggregate("orders", js("[{ $match: { _id: { $gt: 105 } } }]")),
                       site.db.find("unlisted"), Numbers::same_type),
            "");
  for (const char* target : {"listed", "unlisted", "keyed", "in_buckets"}) {
    site.db.update(target, doc(), js("{ $set: { note: 1 } }"));
  }
  ASSERT_TRUE(
      ended(site.run(harness::program(), {"rebuild", "listed", "unlisted", "keyed", "in_buckets"}), 0));
  for (const char* target : {"listed", "keyed", "in_buckets"}) {
    EXPECT_EQ(
        bson::to_text(bson::array_of(site.db.aggregate(target, js("[{ $project: { _id: 0, note: 1 } }]")))),
        "[{ note: 1 }, { note: 1 }]");
  }
}

constexpr std::string_view kCaseless =
    "db.src.aggregate([{ $group: { _id: '$k', n: { $sum: 1 } } }], { collation: { locale: 'en', strength: 2 "
    "} })";

TEST(Upgrade, OfTheServerToOtherCollationKeysMeansARescan) {
  Scenario view;
  view.define(kCaseless);
  view.insert("[{ _id: 1, k: 'a' }, { _id: 2, k: 'A' }]");
  view.refresh("{ strategy: 'delta' }");
  {
    state::Store store(fs::directory_iterator(view.project.state_path())->path() / "store");
    const std::string key = state::prefix(state::Table::checkpoint);
    const bson::Owned checkpoint(bson::Type::document, store.get({key}).value());
    store.batch().put({key}, bson::with(checkpoint, "collationKeys", "of another release").bytes());
    store.commit();
  }
  view.refresh("{ mode: 'rescan', reason: 'other keys for the collation', rows_written: 0 }");
}

TEST(Upgrade, AServerThatMakesNoCollationKeysRunsTheViewInFull) {
  Scenario view;
  view.define(kCaseless);
  view.insert("[{ _id: 1, k: 'a' }, { _id: 2, k: 'A' }]");
  {
    constexpr int kUnknownOperator = 168;
    const FailPoint lacking = fail_command(view.db.client(), "aggregate", kUnknownOperator);
    view.refresh("{ strategy: 'full', reason: 'the server cannot make keys' }");
  }
  view.refresh("{ strategy: 'delta', mode: 'rescan', rows_written: 0 }");
}

// As when a release plans the same pipeline in other steps.
TEST(Upgrade, StateOfAnotherPlanMeansOneRescanThatIsNoEdit) {
  Scenario view;
  view.define("[{ $project: { _id: 0, n: 1 } }]", "max_delete = '0%'");
  view.insert_numbered(0, 300);
  view.refresh();
  const auto pretend_another_plan = [&] {
    state::Store store(fs::directory_iterator(view.project.state_path())->path() / "store");
    strategy::LocalCheckpoint bookmark = strategy::LocalCheckpoint::read(store).value();
    bookmark.plan = "another";
    bookmark.write(store);
    store.commit();
  };
  pretend_another_plan();
  view.refresh_and_confirm("{ mode: 'rescan', reason: 'another plan', rows_written: 0, rows_deleted: 0 }");
  pretend_another_plan();
  view.remove("{ _id: { $gte: 100 } }");
  view.refresh("{ mode: 'rescan', rows_written: 0, rows_deleted: 200 }");
  view.refresh("{ mode: 'idle' }");
}

// Fills the folder $VIEWTIDE_FIXTURE, which has a viewtide.toml, with what the program $VIEWTIDE_RELEASE
// stores.
TEST(Upgrade, DISABLED_RecordARelease) {
  const char* fixture = std::getenv("VIEWTIDE_FIXTURE");
  const char* program = std::getenv("VIEWTIDE_RELEASE");
  ASSERT_TRUE(fixture != nullptr && program != nullptr);
  Site site(fixture);
  for (int i = 0; i < 110; ++i) {
    site.db.insert(
        "orders",
        bson::array({doc(
            {{"_id", i}, {"k", i % 3}, {"n", i * 1.5}, {"at", i}, {"sold", Date(std::chrono::hours(i))}})}));
  }
  site.db.insert("names", js("[{ _id: 0, name: 'none' }, { _id: 1, name: 'one' }]"));
  const Exited built = site.run(program, {"refresh"});
  ASSERT_TRUE(built.status == 0 || built.status == 5) << built.err;
  site.save(fixture);
}

}  // namespace

}  // namespace viewtide::test

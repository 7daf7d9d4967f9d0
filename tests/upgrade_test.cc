#include <fmt/core.h>

#include <filesystem>

#include "bson/print.h"
#include "mongo/cursor.h"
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

  void restore(const fs::path& fixture) {
    fs::copy(fixture / "state", project.state_path(), fs::copy_options::recursive);
    const bson::Owned collections = js(harness::read_file(fixture / "collections.js"));
    for (const auto& [name, collection] : collections) {
      const bson::Owned create =
          doc({{"op", "c"}, {"ns", "shop.$cmd"}, {"ui", collection["uuid"]}, {"o", doc("create", name)}});
      cluster.client().run("admin", doc("applyOps", bson::array({create})));
      if (!collection["documents"].empty()) db.insert(std::string(name), collection["documents"]);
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

TEST(Upgrade, EveryReleasesStateGoesOnWithoutARescan) {
  int fixtures = 0;
  for (const auto& fixture : fs::directory_iterator(kFixtures)) {
    SCOPED_TRACE(fixture.path());
    Site site(fixture);
    site.restore(fixture);
    site.db.update("orders", js("{ _id: 109 }"), js("{ $set: { k: 0, n: 0.5, at: 1000 } }"));
    const Exited refreshed = site.run(harness::program(), {"refresh"});
    ASSERT_TRUE(ended(refreshed, 0));
    for (const bson::Owned& report : harness::json_lines(refreshed)) {
      // A view that ran as `full` had no state to go on from.
      EXPECT_EQ(report["mode"].as_string(),
                report["view"].as_string() == "was_full" ? "rescan" : "incremental")
          << refreshed.out;
      EXPECT_GT(report["rows_written"].as_int64(), 0) << refreshed.out;
    }
    EXPECT_TRUE(ended(site.run(harness::program(), {"verify"}), 0));
    EXPECT_TRUE(ended(site.run(harness::program(), {"history"}), 0, R"("mode": "build")"));
    ++fixtures;
  }
  EXPECT_GE(fixtures, 3);
}

// Fills the folder $VIEWTIDE_FIXTURE, which has a viewtide.toml, with what the program $VIEWTIDE_RELEASE
// stores.
TEST(Upgrade, DISABLED_RecordARelease) {
  const char* fixture = std::getenv("VIEWTIDE_FIXTURE");
  const char* program = std::getenv("VIEWTIDE_RELEASE");
  ASSERT_TRUE(fixture != nullptr && program != nullptr);
  Site site(fixture);
  for (int i = 0; i < 110; ++i) {
    site.db.insert("orders", bson::array({doc({{"_id", i}, {"k", i % 3}, {"n", i * 1.5}, {"at", i}})}));
  }
  site.db.insert("names", js("[{ _id: 0, name: 'none' }, { _id: 1, name: 'one' }]"));
  ASSERT_TRUE(ended(site.run(program, {"refresh"}), 0));
  site.save(fixture);
}

}  // namespace

}  // namespace viewtide::test

// The commands as a user meets them.

#include <filesystem>
#include <iterator>
#include <sstream>

#include "support/scenario.h"

namespace viewtide::test {
namespace {

using harness::json_lines;
using harness::Project;

TEST(Usage, HelpVersionAndMistakes) {
  const Project project;
  for (const char* command :
       {"init", "explain", "refresh", "verify", "status", "history", "rebuild", "backfill", "drop"}) {
    EXPECT_TRUE(ended(project.run({"--help"}), 0, command));
    EXPECT_TRUE(ended(project.run({command, "--help"}), 0, "--json"));
  }
  EXPECT_TRUE(ended(project.run({"--version"}), 0, "viewtide 0."));
  EXPECT_TRUE(ended(project.run({}), 2, "Usage"));
  EXPECT_TRUE(ended(project.run({"refersh"}), 2, "refersh"));
  EXPECT_TRUE(ended(project.run({"refresh", "--force"}), 2, "--force"));
  EXPECT_TRUE(ended(project.run({"refresh"}), 2, "viewtide init"));
}

TEST(Usage, TheManualAndTheCompletionKnowEveryCommandAndFlag) {
  const harness::Project project;
  project.must_run({"init"});
  const std::string script = VIEWTIDE_ROOT "/deploy/completion.bash";
  const auto complete = [&](const Words& typed) {
    Words command{
        "bash",
        "-c",
        R"(source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _viewtide "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}")",
        script,
        harness::program(),
        "-c",
        project.config_path()};
    command.insert(command.end(), typed.begin(), typed.end());
    std::istringstream offered(harness::Process(command).wait().out);
    return Words(std::istream_iterator<std::string>(offered), {});
  };
  EXPECT_EQ(complete({"re"}), (Words{"refresh", "resume", "rebuild"}));
  EXPECT_EQ(complete({"verify", "sa"}), Words{"sales_by_region"});

  std::string manual = harness::read_file(VIEWTIDE_ROOT "/deploy/viewtide.1");
  std::erase(manual, '\\');
  for (const std::string& command : complete({""})) {
    EXPECT_TRUE(contains(manual, " " + command));
    for (const std::string& flag : complete({command, "--"})) {
      EXPECT_TRUE(flag == "--help" || contains(manual, flag)) << flag;
    }
  }
}

TEST(Init, WritesAFileThatWorksAndNeverOverwritesOne) {
  const Project project;
  EXPECT_TRUE(ended(project.run({"init"}), 0, "Wrote"));
  EXPECT_TRUE(ended(project.run({"init"}), 2, "already exists"));
  const Scenario shop;
  shop.db.insert("orders", js("[{ status: 'paid', region: 'north', amount: 5 }]"));
  const harness::Environment settings{{"VIEWTIDE_URI", shop.uri},
                                      {"VIEWTIDE_DATABASE", shop.db.name()},
                                      {"VIEWTIDE_STATE_DIR", project.path() + "/elsewhere"}};
  EXPECT_TRUE(ended(project.run({"refresh", "sales"}, settings), 2, "the nearest is `sales_by_region`"));
  EXPECT_TRUE(
      ended(project.run({"refresh"}, settings), 0, "sales_by_region: build, 1 document read, 1 row written"));
  EXPECT_EQ(bson::to_text(shop.db.find("sales_by_region").at(0)), "{ _id: 'north', total: 5, orders: 1 }");
  EXPECT_TRUE(std::filesystem::exists(project.path() + "/elsewhere"));
}

TEST(Json, HasThePromisedFields) {
  Scenario view;
  view.define("[]");
  view.insert_numbered(0, 3);
  const std::vector<std::pair<std::string, Words>> promised{
      {"explain", {"strategy", "reason", "warnings"}},
      {"refresh",
       {"strategy", "mode", "reason", "changes", "documents_read", "rows_written", "rows_deleted",
        "quarantined", "as_of", "seconds"}},
      {"status", {"state", "as_of", "lag_seconds", "oplog_headroom_seconds", "quarantined", "error"}},
      {"verify", {"missing", "extra", "different"}}};
  for (const auto& [command, fields] : promised) {
    for (const Words& arguments : {Words{command, "--json"}, Words{"--json", command, "v"}}) {
      const auto lines = json_lines(view.project.must_run(arguments));
      ASSERT_EQ(lines.size(), 1U);
      EXPECT_EQ(lines[0]["view"].as_string(), "v");
      for (const std::string& field : fields) {
        EXPECT_TRUE(lines[0][field].present()) << command << " " << field;
      }
    }
  }
}

TEST(ReadingCommands, WriteNothing) {
  Scenario view;
  view.define("[]");
  view.insert_numbered(0, 3);
  for (const char* command : {"explain", "status", "verify"}) view.project.run({command});
  EXPECT_EQ(
      view.db
          .run(js(
              "{ listCollections: 1, filter: { name: { $ne: 'system.profile' } } }"))["cursor"]["firstBatch"]
          .count(),
      1U);
  EXPECT_FALSE(std::filesystem::exists(view.project.state_path()));
}

TEST(SeveralViews, GoSourcesFirstAndPastAFailure) {
  Scenario view;
  view.top_settings =
      "[views.top]\nsource = 'v'\npipeline = '[{ $match: { n: 2 } }]'\n[views.lost]\nsource = "
      "'scr'\npipeline = '[]'";
  view.define("[{ $group: { _id: '$k', n: { $sum: 1 } } }]");
  view.insert_numbered(0, 13);
  EXPECT_TRUE(ended(view.project.run({"explain", "top"}), 0, "does not exist yet"));
  EXPECT_TRUE(ended(view.project.run({"refresh", "top"}), 1, "run `viewtide refresh v` first"));
  const Exited exited = view.project.run({"refresh", "--json"});
  EXPECT_TRUE(ended(exited, 1, "the nearest name is `src`"));
  const auto lines = json_lines(exited);
  ASSERT_EQ(lines.size(), 3U);
  EXPECT_TRUE(has_fields(lines[1], js("{ view: 'top', rows_written: 3 }")));
  EXPECT_TRUE(has_fields(lines[2], js("{ view: 'lost', error: 'does not exist' }")));
  view.remove("{ _id: 12 }");
  EXPECT_TRUE(has_fields(json_lines(view.project.must_run({"refresh", "top", "v", "--json"})).at(1),
                         js("{ view: 'top', mode: 'incremental', rows_deleted: 1 }")));
}

TEST(ViewNames, StayText) {
  Scenario view;
  view.top_settings = "[views.'../$x \"{}\"']\nsource = 'src'\ntarget = 'odd'\npipeline = '[]'";
  view.define("[]");
  view.insert_numbered(0, 3);
  EXPECT_EQ(json_lines(view.project.must_run({"refresh", "--json"})).at(0)["view"].as_string(),
            "../$x \"{}\"");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(view.project.path()), {}), 2);
  EXPECT_EQ(view.db.find("odd").size(), 3U);
}

TEST(Stamps, SayWhenARowLastChanged) {
  for (const std::string strategy : {"delta", "full"}) {
    Scenario view;
    view.ignored_fields = {"updated"};
    view.define(
        "[{ $group: { _id: '$k', sum: { $sum: '$n' } } }, { $set: { updated: '$$NOW' } }, { $match: { sum: { "
        "$gte: 0 } } }]",
        "strategy = '" + strategy + "'");
    view.insert_numbered(0, 2);
    const bson::Owned built = view.refresh_and_confirm();
    const auto before = view.db.find("v");
    EXPECT_EQ(format_date(before.at(0)["updated"].as_date()), built["as_of"].as_string());
    view.update("{ _id: 1 }", "{ $inc: { n: 1 } }");
    view.refresh_and_confirm("{ rows_written: 1 }");
    EXPECT_TRUE(ended(view.project.run({"rebuild", "v"}), 0, "0 rows written"));
    const auto after = view.db.find("v");
    EXPECT_EQ(after.at(0)["updated"].as_date(), before.at(0)["updated"].as_date());
    EXPECT_GT(after.at(1)["updated"].as_date(), before.at(1)["updated"].as_date());
  }
}

TEST(Progress, ShowsOnATerminalOnly) {
  Scenario view;
  view.define("[]", "max_documents_per_second = 100\nbatch_size = 10");
  view.insert_numbered(0, 120);
  harness::Process terminal({"script", "--quiet", "--return", "--command",
                             harness::program() + " -c " + view.project.config_path() + " refresh",
                             "/dev/null"});
  const Exited exited = terminal.wait();
  for (const char* part : {"v: scanning [####", "documents/s", " left"}) EXPECT_TRUE(ended(exited, 0, part));
  EXPECT_FALSE(contains(view.project.must_run({"rebuild", "v"}).err, "\r"));
}

}  // namespace
}  // namespace viewtide::test

// Runs every case in cases/*.js. docs/development.md describes the format.

#include <filesystem>

#include "base/text.h"
#include "support/scenario.h"

namespace viewtide::test {
namespace {

using bson::Value;

std::string text_of(Value value) {
  return value.is(bson::Type::string) ? std::string(value.as_string()) : bson::to_text(value);
}

Words words_of(Value array) {
  Words words;
  for (const bson::Field& element : array) words.emplace_back(element.value.as_string());
  return words;
}

class CaseTest : public testing::Test {
 public:
  CaseTest(Value description, bool on_standalone, std::string strategy)
      : case_(description), on_standalone_(on_standalone), strategy_(std::move(strategy)) {}

  void TestBody() override {
    constexpr int kWireVersionOf80 = 25;
    if (case_["before_8"].present() && wire_version() >= kWireVersionOf80) {
      GTEST_SKIP() << case_["before_8"].as_string();
    }
    constexpr int kWireVersionOf70 = 21;
    if (case_["since_7"].present() && wire_version() < kWireVersionOf70) {
      GTEST_SKIP() << case_["since_7"].as_string();
    }
    scenario_ = std::make_unique<Scenario>(on_standalone_ ? standalone() : replica_set());
    scenario_->ignored_fields = words_of(case_["ignore"]);
    if (case_["numbers"].as_string() == "by value") scenario_->numbers = Numbers::by_value;
    const bool needs_images = strategy_ == "bucket" && !contains(text_of(case_["settings"]), "[sources") &&
                              !case_["create"].present();
    scenario_->db.run(bson::joined(bson::doc("create", "src"),
                                   needs_images ? js("{ changeStreamPreAndPostImages: { enabled: true } }")
                                                : bson::Owned(case_["create"])));
    define(case_);
    if (case_["documents"].present()) scenario_->db.insert("src", case_["documents"]);
    if (case_["theirs"].present()) scenario_->db.insert("v", case_["theirs"]);
    for (const auto& [index, step] : case_["steps"]) {
      SCOPED_TRACE(shortened(bson::to_text(step), 300));
      take(step);
      if (HasFailure()) return;
    }
  }

  void TearDown() override { scenario_.reset(); }

 private:
  void define(Value fields) {
    if (fields["pipeline"].present()) pipeline_ = text_of(fields["pipeline"]);
    if (fields["strategy"].present()) strategy_ = text_of(fields["strategy"]);
    if (fields["settings"].present()) settings_ = text_of(fields["settings"]);
    if (fields["owns"].present()) {
      scenario_->write_back = {words_of(fields["owns"]), fields["absent"],
                               fields["into"].present() ? text_of(fields["into"]) : "v"};
    }
    if (fields["oracle"].present() || fields["pipeline"].present()) scenario_->oracle = fields["oracle"];
    scenario_->define(pipeline_, "strategy = '" + strategy_ + "'\n" + settings_);
  }

  void take(Value step) {
    const std::string_view verb = step.first_name();
    if (verb == "define") return define(step.first());
    if (verb == "refresh") {
      return static_cast<void>(scenario_->refresh_and_confirm(bson::to_text(step.first())));
    }
    if (verb == "reads_at_most") return expect_reads(step.first());
    for (const auto& [name, count] :
         {std::pair("examined_at_most", &Work::input_reads), std::pair("sent_at_most", &Work::rows_evaluated),
          std::pair("inserted_at_most", &Work::own_inserts)}) {
      if (verb != name) continue;
      EXPECT_LE(scenario_->last_work.*count, step.first().as_int64());
      return;
    }
    if (verb == "fails") return fails(step.first());
    if (verb == "run") return run(step);
    if (verb == "now") return scenario_->project.set_now(step.first().as_date());
    if (verb == "kill") return kill_at(text_of(step.first()));
    if (verb == "lose") {
      return static_cast<void>(std::filesystem::remove_all(scenario_->project.state_path()));
    }
    if (verb == "rows") return expect_rows(step);
    if (verb == "indexes") return expect_indexes(step.first());
    write(step);
  }

  void write(Value step) {
    const harness::Database& db = scenario_->db;
    const std::string collection = step["in"].present() ? text_of(step["in"]) : "src";
    const std::string_view verb = step.first_name();
    const Value argument = step.first();
    if (verb == "insert") return db.insert(collection, argument);
    if (verb == "fill") {
      return scenario_->insert_numbered(
          static_cast<int>(argument["0"].as_int64()), static_cast<int>(argument["1"].as_int64()),
          argument["2"].present() ? static_cast<int>(argument["2"].as_int64()) : 10, collection);
    }
    if (verb == "update") return db.update(collection, argument["0"], argument["1"]);
    if (verb == "delete") return db.remove(collection, argument);
    if (verb == "rename") {
      db.client().run("admin", bson::doc({{"renameCollection", db.name() + "." + text_of(argument["0"])},
                                          {"to", db.name() + "." + text_of(argument["1"])},
                                          {"dropTarget", true}}));
      return;
    }
    if (verb == "dump") {
      dumps_[text_of(argument)] = db.dump(text_of(argument));
      return;
    }
    if (verb == "restore") return db.restore(dumps_.at(text_of(argument)));
    ASSERT_EQ(verb, "command") << "unknown step";
    db.run(argument);
  }

  // Refreshes, and holds the server's count of what was examined in the source to a limit.
  void expect_reads(Value limit) {
    scenario_->refresh("{ mode: 'incremental' }");
    EXPECT_LE(scenario_->last_work.source_reads, limit.as_int64());
  }

  void kill_at(const std::string& step) { ASSERT_TRUE(scenario_->pause_at(step)); }

  // A failed refresh leaves the target and the checkpoint alone.
  void fails(Value message) {
    const auto rows = scenario_->db.find("v");
    const bson::Owned before = scenario_->status();
    EXPECT_TRUE(ended(scenario_->project.run({"refresh"}), 1, message.as_string()));
    EXPECT_TRUE(scenario_->db.find("v") == rows);
    EXPECT_EQ(bson::to_text(scenario_->status()["checkpoint"]), bson::to_text(before["checkpoint"]));
  }

  void run(Value step) {
    Words arguments = words_of(step.first());
    if (step["json"].present()) arguments.emplace_back("--json");
    scenario_->take_work();
    const Exited exited = scenario_->project.run(arguments);
    ASSERT_TRUE(ended(exited, static_cast<int>(step["exit"].as_int64()), step["says"].as_string()));
    if (step["writes"].present()) {
      EXPECT_EQ(scenario_->take_work().target_writes, step["writes"].as_int64());
    }
    if (step["json"].present()) {
      EXPECT_TRUE(has_fields(harness::json_lines(exited).at(0), step["json"]));
    }
  }

  void expect_rows(Value step) {
    const std::vector<Value> rows = bson::elements_of(step.first());
    const bson::Owned stages = step["after"].present() ? bson::Owned(step["after"]) : bson::array();
    EXPECT_EQ(difference({rows.begin(), rows.end()},
                         scenario_->db.aggregate(step["in"].present() ? text_of(step["in"]) : "v", stages),
                         Numbers::same_type),
              "");
  }

  void expect_indexes(Value names) {
    Words actual;
    for (const bson::Owned& index :
         scenario_->db.aggregate("v", js("[{ $indexStats: {} }, { $sort: { name: 1 } }]"))) {
      actual.emplace_back(index["name"].as_string());
    }
    EXPECT_EQ(join(actual), join(words_of(names)));
  }

  bson::Owned case_;
  bool on_standalone_;
  std::string strategy_;
  std::unique_ptr<Scenario> scenario_;

  std::string pipeline_;
  std::string settings_;
  std::map<std::string, harness::Dump> dumps_;
};

void register_case(const std::filesystem::path& path, const std::string& name, Value description) {
  const auto choices = [&](std::string_view field, const char* usual) {
    return description[field].present() ? words_of(description[field]) : Words{usual};
  };
  for (const std::string& server : choices("servers", "replica_set")) {
    for (const std::string& strategy : choices("strategies", "auto")) {
      testing::RegisterTest(path.stem().c_str(), join({name, strategy, server}, "/").c_str(), nullptr,
                            nullptr, path.c_str(), 1,
                            [copy = bson::Owned(description), server, strategy]() -> testing::Test* {
                              return new CaseTest(copy, server == "standalone", strategy);
                            });
    }
  }
}

void register_file(const std::filesystem::path& path) {
  const std::string text = harness::read_file(path);
  try {
    const bson::Owned cases = js(text);
    for (const auto& [name, description] : cases) register_case(path, std::string(name), description);
  } catch (const bson::SyntaxError& error) {
    throw Error(path.string() + ": " + error.what() + " at: " + text.substr(error.offset(), 80));
  }
}

}  // namespace
}  // namespace viewtide::test

int main(int count, char** words) try {
  testing::InitGoogleTest(&count, words);
  for (const auto& file : std::filesystem::directory_iterator(VIEWTIDE_ROOT "/tests/cases")) {
    viewtide::test::register_file(file.path());
  }
  return RUN_ALL_TESTS();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

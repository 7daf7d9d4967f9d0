// Runs docs/tutorial.md: saves its TOML, runs the commands in its `console` blocks, and compares what they
// print.

#include <csignal>
#include <filesystem>
#include <fstream>
#include <regex>
#include <sstream>

#include "bson/print.h"
#include "support/scenario.h"

namespace viewtide::test {
namespace {

class Reader {
 public:
  // The tutorial's own last command does this, unless the test fails before that.
  ~Reader() {
    std::ifstream file(folder_.path() + "/run.pid");
    if (pid_t id = 0; testing::Test::HasFailure() && file >> id) kill(id, SIGKILL);
  }

  void save(const std::string& toml) const { folder_.configure(toml); }

  std::string type(const std::string& line) const {
    if (line.starts_with("$ ")) return in_shell(line.substr(2));
    std::smatch call;
    if (!std::regex_match(line, call, std::regex(R"(shop> db\.(\w+)\.(\w+)\((.*)\))"))) return "no command";
    const bson::Owned list = js("[" + call[3].str() + "]");
    const auto arguments = bson::elements_of(list);
    if (call[2] == "find") return bson::to_text(bson::array_of(shop_.find(call[1]))) + "\n";
    if (call[2] == "insertOne") shop_.insert(call[1], list);
    if (call[2] == "updateOne") shop_.update(call[1], arguments.at(0), arguments.at(1));
    if (call[2] == "deleteOne") shop_.remove(call[1], arguments.at(0));
    return "";
  }

 private:
  std::string in_shell(const std::string& command) const {
    const std::string programs = std::filesystem::path(harness::program()).parent_path();
    const Exited exited =
        harness::Process(
            {"bash", "-c", R"(cd "$0" && PATH="$1:$PATH"; )" + command, folder_.path(), programs},
            {{"VIEWTIDE_URI", replica_set().uri()}, {"VIEWTIDE_LISTEN", "127.0.0.1:0"}})
            .wait();
    EXPECT_TRUE(ended(exited, 0)) << command;
    return exited.out + exited.err;
  }

  harness::Project folder_;
  harness::Database shop_{replica_set().client(), "shop"};
};

// Without times, and without the spaces that mongosh puts inside brackets.
std::string comparable(const std::string& output) {
  return std::regex_replace(output, std::regex(R"(\(\d+\.\d+ s\)|(\[) | (\]))"), "$1$2");
}

TEST(Tutorial, ShowsWhatItsCommandsPrint) {
  const std::string page = harness::read_file(VIEWTIDE_ROOT "/docs/tutorial.md");
  const Reader reader;
  int commands = 0;
  std::string language;
  std::string shown;
  std::string printed;
  std::istringstream lines(page);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("```")) {
      if (language == "toml") reader.save(shown);
      if (language == "console") {
        ASSERT_EQ(comparable(printed), comparable(shown));
      }
      language = line.substr(3);
      shown = printed = "";
      continue;
    }
    shown += line + "\n";
    if (language != "console" || !(line.starts_with("$ ") || line.starts_with("shop> "))) continue;
    printed += line + "\n" + reader.type(line);
    ++commands;
  }
  EXPECT_GE(commands, 20);
}

}  // namespace
}  // namespace viewtide::test

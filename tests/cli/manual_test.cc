// Runs the pages of the manual that show commands: saves their files, runs what is in their `console` blocks,
// and compares what that prints.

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
  Reader() { shop_.run(js("{ dropDatabase: 1 }")); }

  // A page's own commands do this, unless the test fails before them.
  ~Reader() {
    std::ifstream file(folder_.path() + "/run.pid");
    if (pid_t id = 0; testing::Test::HasFailure() && file >> id) kill(id, SIGKILL);
  }

  // Each block of TOML adds to the configuration. A script names its file in a comment on its first line.
  void save(const std::string& language, const std::string& text) {
    if (language == "toml") folder_.configure(toml_ += text);
    if (std::smatch name; std::regex_search(text, name, std::regex(R"(^(?://|#) (\w+\.(?:js|py))\n)"))) {
      harness::write_file(folder_.path() + "/" + name[1].str(), text);
    }
  }

  std::string type(const std::string& line) const {
    std::smatch call;
    if (std::regex_match(line, call, std::regex(R"(\$ (?:mongosh shop|python) (\S+))"))) {
      const bson::PastedPipeline job =
          bson::parse_pipeline(harness::read_file(folder_.path() + "/" + call[1].str()));
      shop_.aggregate(job.collection, job.stages);
      return "";
    }
    if (line.starts_with("$ ")) return in_shell(line.substr(2));
    if (!std::regex_match(line, call, std::regex(R"(shop> db\.(\w+)\.(\w+)\((.*)\))"))) return "no command";
    const bson::Owned list = js("[" + call[3].str() + "]");
    const auto arguments = bson::elements_of(list);
    if (call[2] == "find") return bson::to_text(bson::array_of(shop_.find(call[1]))) + "\n";
    if (call[2] == "insertOne") shop_.insert(call[1], list);
    if (call[2] == "insertMany") shop_.insert(call[1], arguments.at(0));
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
  std::string toml_;
  harness::Database shop_{replica_set().client(), "shop"};
};

// Without times, and without the spaces that mongosh puts inside brackets.
std::string comparable(const std::string& output) {
  return std::regex_replace(output, std::regex(R"(\(\d+\.\d+ s\)|(\[) | (\]))"), "$1$2");
}

void follow(const std::string& name) {
  const std::string page = harness::read_file(VIEWTIDE_ROOT "/docs/" + name);
  Reader reader;
  int commands = 0;
  std::string language;
  std::string shown;
  std::string printed;
  std::istringstream lines(page);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("```")) {
      reader.save(language, shown);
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

TEST(Manual, TheTutorialShowsWhatItsCommandsPrint) { follow("tutorial.md"); }

TEST(Manual, MovingACronJobOverShowsWhatItsCommandsPrint) { follow("moving.md"); }

}  // namespace
}  // namespace viewtide::test

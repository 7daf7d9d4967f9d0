// Generated pipelines over untidy data, compared with the server after every few writes, with kills at
// random. VIEWTIDE_SEEDS=FROM-TO runs other seeds than the usual ones.

#include <fmt/core.h>

#include <filesystem>

#include "support/generator.h"
#include "support/scenario.h"

namespace viewtide::test {
namespace {

// A seed that has found a fault is added here, with a case in cases/ that shows the fault plainly.
std::vector<int> seeds() {
  int from = 1;
  int to = 40;
  if (const char* range = std::getenv("VIEWTIDE_SEEDS")) {
    char* rest = nullptr;
    to = from = static_cast<int>(std::strtol(range, &rest, 10));
    if (*rest == '-') to = static_cast<int>(std::strtol(rest + 1, nullptr, 10));
  }
  std::vector<int> all;
  for (int seed = from; seed <= to; ++seed) all.push_back(seed);
  return all;
}

void write_at_random(Generator& generator, const Scenario& view) {
  const std::string filter = fmt::format("{{ _id: {} }}", generator.id());
  switch (generator.below(5)) {
    case 0: return view.remove(filter);
    case 1: return view.update(filter, generator.change());
    case 2: return view.update(fmt::format("{{ k: {{ $eq: {} }} }}", generator.key()), generator.change());
    default:
      view.db.run(js(fmt::format("{{ update: 'src', updates: [{{ q: {}, u: {}, upsert: true }}] }}", filter,
                                 generator.document())));
  }
}

class Random : public testing::TestWithParam<int> {};

TEST_P(Random, StaysEqualToTheServersResult) {
  Generator generator(GetParam());
  Scenario view;
  view.numbers = Numbers::by_value;
  view.db.run(js("{ create: 'src' }"));
  const std::string pipeline = generator.pipeline();
  SCOPED_TRACE(fmt::format("VIEWTIDE_SEEDS={} {}", GetParam(), pipeline));
  view.define(pipeline,
              fmt::format("strategy = 'delta'\nbatch_size = {}", generator.pick({"2", "5", "1000"})));
  for (int i = 0; i < 15; ++i) write_at_random(generator, view);
  view.refresh("{ mode: 'build' }");

  for (int round = 0; round < 8 && !HasFailure(); ++round) {
    for (int i = generator.below(6); i >= 0; --i) write_at_random(generator, view);
    const int fault = generator.below(8);
    if (fault < 2) {
      view.pause_at(generator.pick({"evaluated", "committed", "propagated", "outbox_durable", "rows_sent",
                                    "rows_committed", "checkpointed"}));
      write_at_random(generator, view);
    }
    if (fault == 2) std::filesystem::remove_all(view.project.state_path());
    EXPECT_EQ(view.refresh()["mode"].as_string() == "rescan", fault == 2);
  }
  view.refresh_and_confirm("{ mode: 'idle' }");
}

INSTANTIATE_TEST_SUITE_P(Seed, Random, testing::ValuesIn(seeds()), testing::PrintToStringParamName());

}  // namespace
}  // namespace viewtide::test

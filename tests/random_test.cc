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
  int to = 24;
  if (const char* range = std::getenv("VIEWTIDE_SEEDS")) {
    char* rest = nullptr;
    to = from = static_cast<int>(std::strtol(range, &rest, 10));
    if (*rest == '-') to = static_cast<int>(std::strtol(rest + 1, nullptr, 10));
  }
  std::vector<int> all;
  for (int seed = from; seed <= to; ++seed) all.push_back(seed);
  return all;
}

// Writes as an application would that stamps each write and leaves a tombstone for some of its deletes.
class Application {
 public:
  Application(Generator& generator, const Scenario& view) : generator_(generator), view_(view) {}

  void write() {
    const std::string id = generator_.id();
    const std::string filter = fmt::format("{{ _id: {} }}", id);
    // Several writes share each stamp.
    const bson::Owned stamp = Date(std::chrono::hours(++writes_ / 3));
    switch (generator_.below(5)) {
      case 0:
        view_.remove(filter);
        if (generator_.below(2) == 0) {
          view_.db.insert("gone", bson::array({bson::doc({{"id", js(id)}, {"at", stamp}})}));
        }
        return;
      case 1: return update(filter, stamp);
      case 2: return update(fmt::format("{{ k: {{ $eq: {} }} }}", generator_.key()), stamp);
      default:
        const bson::Owned upsert = bson::doc(
            {{"q", js(filter)}, {"u", bson::with(js(generator_.document()), "at", stamp)}, {"upsert", true}});
        view_.db.run(bson::doc({{"update", "src"}, {"updates", bson::array({upsert})}}));
    }
  }

 private:
  void update(const std::string& filter, const bson::Owned& stamp) {
    view_.db.update("src", js(filter), bson::with(js(generator_.change()), "$max", bson::doc("at", stamp)));
  }

  Generator& generator_;
  const Scenario& view_;
  int writes_ = 0;
};

enum class Follow { stream, watermark };

void run_at_random(int seed, const std::string& strategy, Follow follow) {
  Generator generator(seed);
  const bool stamped = follow == Follow::watermark;
  const bool bucketed = strategy == "bucket";
  Scenario view(stamped && generator.below(2) == 0 ? standalone() : replica_set());
  view.numbers = Numbers::by_value;
  view.db.run(js(bucketed && !stamped ? "{ create: 'src', changeStreamPreAndPostImages: { enabled: true } }"
                                      : "{ create: 'src' }"));
  const std::string pipeline = bucketed ? generator.bucketed_pipeline() : generator.pipeline();
  SCOPED_TRACE(fmt::format("VIEWTIDE_SEEDS={} {}", seed, pipeline));
  view.define(pipeline, fmt::format("strategy = '{}'\nbatch_size = {}\n{}", strategy,
                                    generator.pick({"2", "5", "1000"}),
                                    stamped ? "[sources.src]\nwatermark = 'at'\nsweep = 'always'\ntombstones "
                                              "= { collection = 'gone', id = 'id', watermark = 'at' }"
                                            : ""));
  Application application(generator, view);
  for (int i = 0; i < 15; ++i) application.write();
  view.refresh("{ mode: 'build' }");

  for (int round = 0; round < 8 && !testing::Test::HasFailure(); ++round) {
    for (int i = generator.below(6); i >= 0; --i) application.write();
    const int fault = generator.below(8);
    if (fault < 2) {
      view.pause_at(bucketed ? generator.pick({"detected", "rows_sent", "merging", "merged", "written"})
                             : generator.pick({"evaluated", "committed", "propagated", "outbox_durable",
                                               "rows_sent", "rows_committed", "checkpointed"}));
      application.write();
    }
    const bool state_lost = fault == 2;
    if (state_lost) std::filesystem::remove_all(view.project.state_path());
    EXPECT_EQ(view.refresh()["mode"].as_string() == "rescan", state_lost && !bucketed);
  }
  view.refresh_and_confirm("{ rows_written: 0, rows_deleted: 0 }");
}

class Random : public testing::TestWithParam<int> {};

TEST_P(Random, DeltaByStream) { run_at_random(GetParam(), "delta", Follow::stream); }

TEST_P(Random, BucketByStream) { run_at_random(GetParam(), "bucket", Follow::stream); }

TEST_P(Random, ByWatermark) {
  run_at_random(GetParam(), GetParam() % 2 == 0 ? "delta" : "bucket", Follow::watermark);
}

INSTANTIATE_TEST_SUITE_P(Seed, Random, testing::ValuesIn(seeds()), testing::PrintToStringParamName());

}  // namespace
}  // namespace viewtide::test

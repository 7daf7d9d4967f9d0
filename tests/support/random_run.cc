#include "support/random_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "config/config.h"
#include "harness/feed_replica.h"
#include "support/bucketed.h"
#include "support/pipelines.h"

namespace viewtide::test {
namespace {

// Writes as an application would that stamps each write and leaves a tombstone for some of its deletes.
class Application {
 public:
  Application(Generator& generator, const Scenario& view, Words collections)
      : generator_(generator), view_(view), collections_(std::move(collections)) {}

  void write(int times) {
    for (; times > 0; --times) {
      write_to(collections_.at(generator_.below(static_cast<int>(collections_.size()))));
    }
  }

 private:
  void write_to(const std::string& collection) {
    const std::string id = generator_.id();
    const std::string filter = fmt::format("{{ _id: {} }}", id);
    // Several writes share each stamp.
    const bson::Owned stamp = Date(std::chrono::hours(++writes_ / 3));
    const auto update = [&](const std::string& which) {
      view_.db.update(collection, js(which),
                      bson::with(js(generator_.change()), "$max", bson::doc("at", stamp)));
    };
    switch (generator_.below(5)) {
      case 0:
        view_.db.remove(collection, js(filter));
        if (generator_.below(2) == 0) {
          view_.db.insert("gone", bson::array({bson::doc({{"id", js(id)}, {"at", stamp}})}));
        }
        return;
      case 1: return update(filter);
      case 2: return update(fmt::format("{{ k: {{ $eq: {} }} }}", generator_.key()));
      default:
        const bson::Owned upsert = bson::doc(
            {{"q", js(filter)}, {"u", bson::with(js(generator_.document()), "at", stamp)}, {"upsert", true}});
        view_.db.run(bson::doc({{"update", collection}, {"updates", bson::array({upsert})}}));
    }
  }

  Generator& generator_;
  const Scenario& view_;
  Words collections_;
  int writes_ = 0;
};

// On a replica set, some of the joined collections stay with the stream.
std::string watermarks_for(const std::string& pipeline, Generator& generator, bool has_stream) {
  std::string tables;
  for (const Words& names : {Words{"src"}, Words{"other", "renamed"}, Words{"third", "totals"}}) {
    const auto named = std::ranges::find_if(names, [&](const std::string& name) {
      return name == "src" || contains(pipeline, "'" + name + "'");
    });
    if (named == names.end() || (has_stream && *named != "src" && generator.below(2) == 0)) continue;
    tables += fmt::format(
        "[sources.{}]\nwatermark = 'at'\nsweep = 'always'\ntombstones = {{ collection = 'gone', id = 'id', "
        "watermark = 'at' }}\n",
        *named);
  }
  return tables;
}

// Each is missing for the simple collation.
struct Collations {
  bson::Owned of_source;
  bson::Owned of_others;
  bson::Owned of_call;

  static Collations draw(Generator& generator) {
    const auto one = [&] {
      return js(generator.pick(
          {"{ locale: 'en', strength: 2 }", "{ locale: 'fr', strength: 1 }", "{ locale: 'de' }"}));
    };
    const int kind = generator.below(3);
    return {kind > 0 ? one() : bson::Owned(), generator.below(2) == 0 ? one() : bson::Owned(),
            kind < 2 ? one() : bson::Owned()};
  }
};

// Returns the collections that the pipeline reads.
Words create_inputs(const Scenario& view, const std::string& pipeline, bool pre_images,
                    const Collations& collations) {
  view.db.run(
      bson::doc({{"create", "src"},
                 {"collation", collations.of_source},
                 {"changeStreamPreAndPostImages", pre_images ? js("{ enabled: true }") : bson::Owned()}}));
  Words collections{"src"};
  for (const auto& [collection, through] :
       {std::pair("other", "'renamed'"), std::pair("third", "'totals'")}) {
    if (!contains(pipeline, fmt::format("'{}'", collection)) && !contains(pipeline, through)) continue;
    view.db.run(
        bson::doc({{"create", collections.emplace_back(collection)}, {"collation", collations.of_others}}));
  }
  for (const std::string& command : collections.size() > 1 ? define_views() : Words()) {
    view.db.run(js(command));
  }
  return collections;
}

std::string step_to_die_at(Generator& generator, bool bucketed) {
  if (bucketed) return generator.pick({"detected", "rows_sent", "merging", "merged", "written"});
  return generator.pick({"detected", "evaluated", "committed", "committed:2", "propagated", "recomputed",
                         "outbox_durable", "rows_sent", "rows_committed", "checkpointed"});
}

constexpr std::string_view kOnTop =
    "[{ $group: { _id: { $type: '$k' }, rows: { $sum: 1 } } }, { $lookup: { from: 'v', as: 'all', pipeline: "
    "[{ $count: 'rows' }] } }]";

std::string feed_setting(int seed, bool has_stream, bool bucketed) {
  return seed % 3 != 0 && has_stream && !bucketed ? "\nfeed = '1d'\n" : "";
}

// Nothing for a view with no feed.
std::optional<harness::FeedReplica> replica_of(const Scenario& view) {
  const config::View settings = config::load(view.project.config_path()).views.at(0);
  if (!settings.feed) return std::nullopt;
  return harness::FeedReplica(view.db, {.key = settings.key});
}

void check_readers(const Scenario& view, bool has_view_on_top, std::optional<harness::FeedReplica>& replica) {
  if (replica) replica->replay();
  if (!has_view_on_top) return;
  view.project.must_run({"refresh", "on_top"});
  EXPECT_EQ(difference(view.db.aggregate("v", js(kOnTop)), view.db.find("on_top"), Numbers::same_type), "");
}

}  // namespace

std::vector<int> seeds(int usual) {
  int from = 1;
  int to = usual;
  if (const char* range = std::getenv("VIEWTIDE_SEEDS")) {
    char* rest = nullptr;
    to = from = static_cast<int>(std::strtol(range, &rest, 10));
    if (*rest == '-') to = static_cast<int>(std::strtol(rest + 1, nullptr, 10));
  }
  std::vector<int> all;
  for (int seed = from; seed <= to; ++seed) all.push_back(seed);
  return all;
}

void run_at_random(int seed, const std::string& strategy, Follow follow, Cluster& cluster,
                   Generator::Themes themes) {
  const bool stamped = follow == Follow::watermark;
  const bool bucketed = strategy == "bucket";
  themes.edges = bucketed;
  Generator generator(stamped ? -seed : seed, themes);
  const bool has_stream = !stamped || generator.below(2) == 0;
  Scenario view(has_stream ? cluster : standalone());
  view.numbers = Numbers::by_value;
  auto [pipeline, oracle, settings] = bucketed ? generate_bucketed(generator) : generate_pipeline(generator);
  const Collations collations = themes.collation ? Collations::draw(generator) : Collations{};
  if (collations.of_call.present()) {
    pipeline =
        fmt::format("db.src.aggregate({}, {{ collation: {} }})", pipeline, bson::to_text(collations.of_call));
  }
  SCOPED_TRACE(fmt::format("VIEWTIDE_SEEDS={} {} {}", seed, pipeline, settings));
  if (!bucketed) view.oracle = js(oracle);
  const Words collections = create_inputs(view, pipeline, bucketed && !stamped, collations);
  for (const std::string& collection : cluster.shard_uris().empty() ? Words() : collections) {
    cluster.client().run("admin", js(fmt::format("{{ shardCollection: '{}.{}', key: {{ _id: 'hashed' }} }}",
                                                 view.db.name(), collection)));
  }
  const bool has_view_on_top = seed % 4 == 0;
  settings += feed_setting(seed, has_stream, bucketed);
  view.define(
      pipeline,
      fmt::format("strategy = '{}'\nbatch_size = {}\n{}{}", strategy, generator.pick({"2", "5", "1000"}),
                  settings, stamped ? watermarks_for(pipeline, generator, has_stream) : "") +
          (has_view_on_top ? fmt::format("[views.on_top]\nsource = 'v'\npipeline = \"{}\"", kOnTop) : ""));
  Application application(generator, view, collections);
  application.write(15 * static_cast<int>(collections.size()));
  const auto move_clock = [&] {
    if (themes.clock) view.project.set_now(generator.instant() + Duration(generator.below(3) - 1));
  };
  move_clock();
  view.refresh("{ mode: 'build' }");
  std::optional<harness::FeedReplica> replica = replica_of(view);

  for (int round = 0; round < 8 && !testing::Test::HasFailure(); ++round) {
    application.write(generator.below(6) + (themes.clock ? 0 : 1));
    move_clock();
    const int fault = generator.below(8);
    if (fault < 2) {
      view.pause_at(step_to_die_at(generator, bucketed));
      application.write(1);
      move_clock();
    }
    const bool state_lost = fault == 2;
    if (state_lost) std::filesystem::remove_all(view.project.state_path());
    EXPECT_EQ(view.refresh()["mode"].as_string() == "rescan", state_lost && !bucketed);
    check_readers(view, has_view_on_top, replica);
  }
  view.refresh_and_confirm("{ rows_written: 0, rows_deleted: 0 }");
}

}  // namespace viewtide::test

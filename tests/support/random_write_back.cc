#include "support/random_write_back.h"

#include <fmt/core.h>

#include <csignal>
#include <filesystem>

#include "config/config.h"
#include "harness/feed_replica.h"
#include "support/generator.h"
#include "support/timed.h"

namespace viewtide::test {
namespace {

struct Job {
  std::string pipeline;
  std::string settings;
  Scenario::WriteBack writes;
  std::string options = "{}";
};

constexpr std::string_view kCaseless = "{ locale: 'en', strength: 2 }";

Job generate_job(Generator& random, bool is_beyond_bucket) {
  const std::string totals =
      (is_beyond_bucket && random.below(3) == 0 ? "{ $match: { $expr: " + clock_test(random) + " } }, "
                                                : random.pick({"", "{ $match: { n: { $gt: 1 } } }, "})) +
      "{ $group: { _id: '$k', count: { $sum: 1 }, most: { $max: '$n' } } }, ";
  const bool gives_values = random.below(2) == 0;
  switch (random.below(is_beyond_bucket ? 9 : 6)) {
    case 0: return {totals + "{ $merge: 'v' }", "", {{"count", "most"}}};
    case 1:
      return {totals + "{ $merge: { into: 'v', whenNotMatched: 'discard' } }",
              gives_values ? "when_absent = '{ count: 0 }'" : "",
              {{"count", "most"}, gives_values ? js("{ count: 0 }") : bson::Owned()}};
    case 2:
      return {totals +
                  "{ $merge: { into: 'v', whenNotMatched: 'discard', whenMatched: [{ $set: { 'stats.count': "
                  "'$$new.count', most: '$$new.most' } }] } }",
              "",
              {{"stats.count", "most"}}};
    case 3:
      return {totals +
                  "{ $project: { _id: 0, sku: '$_id', count: 1, most: 1 } }, { $merge: { into: 'v', on: "
                  "'sku', whenNotMatched: 'discard' } }",
              "",
              {{"count", "most"}}};
    case 4:
      return {totals + "{ $merge: { into: 'src', whenNotMatched: 'discard' } }",
              "",
              {{"count", "most"}, {}, "src"}};
    case 5:
      return {
          "{ $match: { n: { $gt: 0 } } }, { $setWindowFields: { partitionBy: '$k', output: { count: { "
          "$count: {} }, most: { $max: '$n' } } } }, { $merge: 'src' }",
          "",
          {{"count", "most"}, {}, "src"}};
    case 6:
      return {"{ $facet: { rows: [" + totals +
                  "], all: [{ $count: 'n' }] } }, { $unwind: '$rows' }, { $project: { _id: '$rows._id', "
                  "count: '$rows.count', most: { $first: '$all.n' } } }, { $merge: 'v' }",
              "",
              {{"count", "most"}}};
    case 7:
      return {
          "{ $set: { k: { $concat: [{ $cond: [{ $gt: ['$n', 2] }, 'C', 'c'] }, { $toString: '$k' }] } } }, " +
              totals +
              "{ $project: { _id: 0, code: '$_id', count: 1, most: 1 } }, { $merge: { into: 'v', on: 'code', "
              "whenNotMatched: 'discard', whenMatched: [{ $set: { count: '$$new.count', most: '$$new.most' } "
              "}] } }",
          "",
          {{"count", "most"}},
          fmt::format("{{ collation: {} }}", kCaseless)};
    default:
      return {
          "{ $lookup: { from: 'src', localField: '_id', foreignField: 'k', as: 'below' } }, { $set: { count: "
          "{ $size: '$below' }, most: { $max: '$below.n' } } }, "
          "{ $unset: 'below' }, { $merge: 'src' }",
          "",
          {{"count", "most"}, {}, "src"}};
  }
}

harness::FeedReplica::Shape shape_of(const Scenario& view) {
  return {.target = view.write_back.value().target,
          .key = config::load(view.project.config_path()).views.at(0).key,
          .owned = view.write_back->owned};
}

// Makes each write to the target to `shadow` too, which the view never sees.
class Owner {
 public:
  Owner(Generator& random, const Scenario& view)
      : random_(random), view_(view), writes_(view.write_back.value()) {}

  void write(int times) {
    for (; times > 0; --times) write_to(random_.below(2) == 0 ? "src" : writes_.target);
  }

  // Documents that the view has inserted have no `visits`.
  std::string lost_writes() const {
    const bson::Owned theirs = bson::array({js("{ $match: { visits: { $exists: true } } }"),
                                            bson::doc("$unset", bson::array_of(writes_.owned))});
    return difference(view_.db.aggregate("shadow", theirs), view_.db.aggregate(writes_.target, theirs),
                      Numbers::by_value);
  }

 private:
  void write_to(const std::string& collection) {
    const int id = random_.below(8);
    // No two documents ever want the same sku.
    const std::string whole = fmt::format(
        "{{ k: {}, n: {}, sku: {}, code: '{}{}', due: new Date({}), visits: 1, stats: {{ seen: 1 }} }}",
        random_.below(8), random_.below(5), random_.below(3) == 0 ? 100 + id : id,
        random_.pick({"c", "C", "x"}), id, random_.instant().time_since_epoch().count());
    const int kind = random_.below(6);
    const std::string change = kind == 1   ? whole
                               : kind == 2 ? fmt::format("{{ $set: {} }}", whole)
                               : kind == 3 ? "{ $inc: { visits: 1, 'stats.seen': 1 } }"
                               : kind == 4 ? fmt::format("{{ $set: {{ '{}': -1 }} }}", writes_.owned.front())
                                           : "{ $unset: { most: 1 } }";
    const std::string filter =
        fmt::format("{{ _id: {}, {} }}", id, kind >= 3 ? "visits: { $exists: true }" : "");
    for (const std::string& name :
         collection == writes_.target ? Words{collection, "shadow"} : Words{collection}) {
      if (kind == 0) {
        view_.db.remove(name, js(filter));
        continue;
      }
      view_.db.run(js(fmt::format("{{ update: '{}', updates: [{{ q: {}, u: {}, upsert: {} }}] }}", name,
                                  filter, change, kind < 3)));
    }
  }

  Generator& random_;
  const Scenario& view_;
  const Scenario::WriteBack& writes_;
};

}  // namespace

void write_back_at_random(int seed) {
  Generator random(seed, {.clock = true});
  const std::string strategy = random.pick({"delta", "delta", "bucket", "full"});
  const Job job = generate_job(random, strategy != "bucket");
  SCOPED_TRACE(fmt::format("VIEWTIDE_SEEDS={} {} {} {}", seed, strategy, job.pipeline, job.settings));
  Scenario view;
  view.numbers = Numbers::by_value;
  view.write_back = job.writes;
  view.db.run(js("{ create: 'src', changeStreamPreAndPostImages: { enabled: true } }"));
  // Before 8.3, $merge itself finds a document only by its collection's default.
  for (const char* target : {"v", "merged"}) {
    view.db.run(bson::joined(bson::doc("create", target), js(job.options)));
  }
  view.db.run(
      js("{ createIndexes: 'v', indexes: [{ key: { sku: 1 }, name: 'sku', unique: true, sparse: true }] }"));
  view.db.run(
      js(fmt::format("{{ createIndexes: 'v', indexes: [{{ key: {{ code: 1 }}, name: 'code', unique: true, "
                     "sparse: true, collation: {} }}] }}",
                     kCaseless)));
  const bool has_feed = strategy != "bucket" && seed % 3 != 0;
  view.project.set_now(random.instant());
  view.define(fmt::format("db.src.aggregate([{}], {})", job.pipeline, job.options),
              fmt::format("strategy = '{}'\nbatch_size = {}\nfeed = '{}'\n{}", strategy,
                          random.pick({"2", "1000"}), has_feed ? "1d" : "off", job.settings));
  view.refresh();
  Owner owner(random, view);
  for (int round = 0; round < 10 && !testing::Test::HasFailure(); ++round) {
    owner.write(round == 0 ? 30 : 1 + random.below(6));
    view.project.set_now(random.instant());
    const int fault = random.below(8);
    if (fault == 0) view.pause_at(random.pick({"rows_sent", "rows_sent:2"}));
    if (fault == 1 || fault == 2) {
      const auto paused = view.pause_at(random.pick({"leased", "rows_compared", "rows_compared:2",
                                                     "outbox_durable", "rows_committed", "checkpointed"}));
      owner.write(4);
      if (paused && fault == 2) {
        paused->signal(SIGCONT);
        EXPECT_TRUE(ended(paused->wait(), 0));
      }
    }
    if (fault == 3) std::filesystem::remove_all(view.project.state_path());
    // The application's own writes have no entries, so the copy is made after them.
    std::optional<harness::FeedReplica> replica;
    if (has_feed) replica.emplace(view.db, shape_of(view));
    EXPECT_EQ(view.refresh()["mode"].as_string() == "rescan", fault == 3 && strategy == "delta");
    if (replica) replica->replay();
    EXPECT_EQ(owner.lost_writes(), "");
  }
  // Under `full`, a pipeline on the clock runs every time.
  view.refresh_and_confirm(strategy == "full" && contains(job.pipeline, "$$NOW") ? "{ rows_written: 0 }"
                                                                                 : "{ mode: 'idle' }");
}

}  // namespace viewtide::test

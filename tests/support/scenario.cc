#include "support/scenario.h"

#include <fmt/core.h>

#include "base/hash.h"
#include "base/text.h"
#include "mongo/catalog.h"
#include "plan/stage.h"

namespace viewtide::test {

using bson::doc;
using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

namespace {

// Each pipeline of a $facet reads a changed document, and so does each probe of the clock.
int64_t most_queries_per_change(const std::string& pipeline) {
  int64_t facets = 1;
  int64_t probes = 0;
  plan::any_field(
      bson::array({bson::parse_pipeline(pipeline).stages, bson::parse_pipeline(pipeline).options}),
      [&](const bson::Field& field) {
        if (field.name == "$facet") facets *= static_cast<int64_t>(field.value.count());
        if (field.value.as_string() == "$$NOW") ++probes;
        return false;
      });
  return facets * (1 + probes);
}

}  // namespace

Cluster::Options test_server(int members, Words flags) {
  flags.insert(flags.end(), {"--setParameter", "enableTestCommands=1", "--wiredTigerCacheSizeGB", "1"});
  return {.members = members, .flags = flags};
}

Cluster& replica_set() {
  static Cluster cluster(test_server());
  return cluster;
}

Cluster& standalone() {
  static Cluster cluster(test_server(0));
  return cluster;
}

int wire_version() { return mongo::describe_deployment(replica_set().client()).wire_version; }

AssertionResult contains(const std::string& text, std::string_view part) {
  if (text.find(part) != std::string::npos) {
    return AssertionSuccess() << "found `" << part << "` in:\n" << text;
  }
  return AssertionFailure() << "no `" << part << "` in:\n" << shortened(text, 3000);
}

AssertionResult ended(const Exited& exited, int status, std::string_view part) {
  if (exited.status == status) return contains(exited.out + exited.err, part);
  return AssertionFailure() << "exit status " << exited.status << ", not " << status << ":\n"
                            << exited.out << exited.err;
}

AssertionResult has_fields(bson::Value actual, bson::Value wanted) {
  for (const auto& [name, value] : wanted) {
    const bson::Value found = actual[name];
    const std::string text =
        found.is(bson::Type::string) ? std::string(found.as_string()) : bson::to_text(found);
    const bool matches =
        value.is(bson::Type::string) ? contains(text, value.as_string()) : text == bson::to_text(value);
    if (!matches) {
      return AssertionFailure() << name << " should be " << bson::to_text(value) << " in "
                                << bson::to_text(actual);
    }
  }
  return AssertionSuccess();
}

bson::Owned at_instant(bson::Value pipeline, std::optional<Date> instant) {
  if (instant && pipeline.as_string() == "$$NOW") return *instant;
  if (!instant || !pipeline.is_container()) return pipeline;
  return plan::map_children(
      pipeline, [&](std::string_view /*name*/, bson::Value child) { return at_instant(child, instant); });
}

FailPoint::FailPoint(mongo::Client& client, std::string name, std::string_view mode, std::string_view data)
    : client_(client), name_(std::move(name)) {
  const bson::Owned reply =
      client.run("admin", doc({{"configureFailPoint", name_}, {"mode", js(mode)}, {"data", js(data)}}));
  earlier_hits_ = reply["count"].as_int64();
}

FailPoint::~FailPoint() { EXPECT_NO_THROW(turn_off()); }

int64_t FailPoint::turn_off() const {
  const bson::Owned reply = client_.run("admin", doc({{"configureFailPoint", name_}, {"mode", "off"}}));
  return reply["count"].as_int64() - earlier_hits_;
}

FailPoint fail_command(mongo::Client& client, std::string_view command, int code, int times,
                       std::string_view on) {
  // The server takes `times: 0` for once.
  return {client, "failCommand", times == 0 ? "'off'" : fmt::format("{{ times: {} }}", times),
          fmt::format("{{ appName: 'viewtide', failCommands: ['{}'], errorCode: {}, {} }}", command, code,
                      on.empty() ? "" : fmt::format("namespace: '{}'", on))};
}

Scenario::Scenario(Cluster& cluster)
    : db(cluster.client(), "t" + random_token().substr(0, 10)),
      uri(cluster.uri()),
      sharded_(!cluster.shard_uris().empty()),
      profiler_(std::in_place, cluster, db.name()) {}

Scenario::~Scenario() {
  profiler_.reset();
  try {
    db.client().run_unconfirmed(db.name(), js("{ dropDatabase: 1 }"));
  } catch (const Error&) {  // the test may have left the server unusable on purpose
  }
}

void Scenario::define(std::string_view pipeline, std::string_view settings) {
  pipeline_ = pipeline;
  settings_ = settings;
  project.configure(toml());
}

std::string Scenario::toml() const {
  return fmt::format(
      "uri = '{}'\ndatabase = '{}'\n{}\n[views.v]\nsource = 'src'\npipeline = '''\n{}\n'''\n{}\n", uri,
      db.name(), top_settings, pipeline_, settings_);
}

void Scenario::insert_numbered(int from, int to, int groups, const std::string& collection) const {
  bson::ArrayBuilder documents;
  for (int i = from; i < to; ++i) documents.add(doc({{"_id", i}, {"k", i % groups}, {"n", i}}));
  db.insert(collection, documents.finish());
}

bson::Owned Scenario::refresh(std::string_view fields) {
  take_work();
  const Exited exited = project.run({"refresh", "v", "--json"});
  const Work work = last_work = take_work();
  if (exited.status != 0 && exited.status != 5) throw Error("refresh failed: " + exited.err);
  bson::Owned report = harness::json_lines(exited).at(0);
  EXPECT_EQ(exited.status, report["quarantined"].as_int64() > 0 ? 5 : 0);
  EXPECT_TRUE(has_fields(report, js(fields)));
  instant_ = parse_date(report["instant"].as_string());
  EXPECT_TRUE(!instant_ ||
              instant_ == (project.now() ? project.now() : parse_date(report["as_of"].as_string())))
      << exited.out;
  EXPECT_TRUE(exact());

  const std::string_view mode = report["mode"].as_string();
  // A retry repeats reads, and writes that were then undone.
  if (contains(exited.err, "trying again") || report["quarantined"].as_int64() > 0) return report;
  if ((mode == "incremental" || mode == "idle") && !contains(settings_, "[sources.")) {
    constexpr int kProbes = 6;
    const bool by_ids = report["strategy"].as_string() != "bucket";
    const bool joins = contains(pipeline_, "ookup");
    // Between shards, each lookup is a query of its own.
    EXPECT_TRUE(!by_ids || (joins && sharded_) || work.scans == 0)
        << "a collection was scanned: " << exited.out;
    // The server's count takes in what a join reads, what each shard looks for in vain, and what is written
    // back.
    const bool is_also_target = write_back && write_back->target == "src";
    if (by_ids && !joins && !contains(pipeline_, "$unionWith") && !sharded_ && !is_also_target) {
      EXPECT_LE(work.source_reads,
                most_queries_per_change(pipeline_) * (2 * report["changes"].as_int64() + kProbes))
          << "the source was scanned: " << exited.out;
    }
  }
  if (report["rows_written"].as_int64() + report["rows_deleted"].as_int64() == 0) {
    EXPECT_EQ(work.target_writes, 0) << exited.out;
  }
  return report;
}

bson::Owned Scenario::refresh_and_confirm(std::string_view fields) {
  bson::Owned report = refresh(fields);
  const Work first = last_work;
  refresh("{ rows_written: 0, rows_deleted: 0 }");
  last_work = first;
  EXPECT_TRUE(ended(project.run({"verify", "v"}), report["quarantined"].as_int64() == 0 ? 0 : 5, "exact"));
  return report;
}

std::unique_ptr<harness::Process> Scenario::pause_at(const std::string& step, const Words& arguments) const {
  auto process = project.start(arguments, {{"VIEWTIDE_PAUSE_AT", step}});
  if (process->wait_until_stopped()) return process;
  return nullptr;
}

Exited Scenario::take_over() const {
  const harness::Project other;
  other.configure(toml());
  Exited exited;
  harness::poll_until("the lease has ended", [&] {
    exited = other.run({"refresh"});
    return exited.status != 4;
  });
  return exited;
}

bson::Owned Scenario::status() const {
  return harness::json_lines(project.must_run({"status", "v", "--json"})).at(0);
}

std::vector<bson::Owned> Scenario::result_of_merge(const bson::PastedPipeline& pasted) const {
  const auto& [owned, when_absent, target] = write_back.value();
  std::vector<bson::Value> stages = bson::elements_of(pasted.stages);
  const bson::Value written = stages.back().first();
  const bson::Owned merge =
      bson::with(written.is(bson::Type::document) ? written : bson::Value(), "into", "merged");
  const bson::Value on = merge["on"];
  bson::ArrayBuilder bare;
  bare.add(doc("$unset", bson::array_of(owned)));
  // A document with nothing else was inserted for its row.
  if (merge["whenNotMatched"].as_string() != "discard" && target == "v") {
    bare.add(js(
        fmt::format("{{ $match: {{ $expr: {{ $gt: [{{ $size: {{ $objectToArray: '$$ROOT' }} }}, {}] }} }} }}",
                    on.present() ? 2 : 1)));
  }
  db.aggregate(target, bare.add(doc("$out", "merged")).finish());
  if (on.present()) {
    db.run(doc({{"createIndexes", "merged"},
                {"indexes", bson::array({doc({{"key", doc(on.as_string(), 1)},
                                              {"name", "on"},
                                              {"unique", true},
                                              {"sparse", true},
                                              {"collation", pasted.options["collation"]}})})}}));
  }
  if (when_absent.present()) db.update("merged", doc(), doc("$set", when_absent));
  stages.pop_back();
  db.aggregate("src",
               bson::concatenated(at_instant(oracle.present() ? oracle : bson::array_of(stages), instant_),
                                  bson::array({doc("$merge", merge)})),
               pasted.options);
  return db.find("merged");
}

AssertionResult Scenario::exact() const {
  const bson::PastedPipeline pasted = bson::parse_pipeline(pipeline_);
  std::vector<bson::Owned> expected =
      write_back
          ? result_of_merge(pasted)
          : db.aggregate(oracle_source, at_instant(oracle.present() ? oracle : pasted.stages, instant_),
                         at_instant(pasted.options, instant_));
  std::vector<bson::Owned> actual = target_db->find(write_back ? write_back->target : "v");
  for (const std::string& field : ignored_fields) {
    for (bson::Owned& row : expected) row = bson::with(row, field, {});
    for (bson::Owned& row : actual) row = bson::with(row, field, {});
  }
  // Where a field stands depends on who set it first.
  for (const std::string& path : write_back ? write_back->owned : Words()) {
    const std::string field = path.substr(0, path.find('.'));
    for (auto* rows : {&expected, &actual}) {
      for (bson::Owned& row : *rows) row = bson::with(bson::with(row, field, {}), field, row[field]);
    }
  }
  const std::string report = difference(std::move(expected), std::move(actual), numbers);
  if (report.empty()) return AssertionSuccess();
  return AssertionFailure() << "the target differs from the pipeline's result:\n" << report;
}

}  // namespace viewtide::test

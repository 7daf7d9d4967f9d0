// viewtide.toml, and the plans that follow from it. No server is involved.

#include "config/config.h"

#include <fmt/core.h>

#include <filesystem>

#include "plan/planner.h"
#include "plan/target/view_graph.h"
#include "support/scenario.h"

namespace viewtide::test {
namespace {

const std::string kTop = "uri = 'mongodb://127.0.0.1/'\ndatabase = 'shop'\n";

config::Config load(const std::string& toml, const std::string& script = "") {
  const harness::Project project;
  project.configure(toml);
  harness::write_file(project.path() + "/p.js", script);
  return plan::link_views(config::load(project.config_path()));
}

std::string refusal(const std::string& toml, const std::string& script = "") {
  try {
    load(toml, script);
    return "accepted";
  } catch (const UsageError& error) {
    return error.what();
  }
}

std::string view(const std::string& pipeline, const std::string& more = "") {
  return kTop + "[views.v]\nsource = 'orders'\npipeline = '''" + pipeline + "'''\n" + more;
}

plan::Plan plan_of(const std::string& pipeline) {
  const config::View read = load(view(pipeline)).views.at(0);
  plan::Catalog catalog{.deployment = {.topology = mongo::Topology::replica_set}};
  for (const mongo::Namespace& name : read.reads) {
    catalog.inputs.push_back({.name = name, .kind = mongo::Kind::collection});
  }
  return plan::make_plan(read, catalog);
}

TEST(Config, ASyntaxErrorShowsFileLineColumnAndTheLine) {
  const std::string pipeline = "[\n  { $match: { é: 1 } },\n  { $group: { é: 1 n: 2 } },\n]";
  const std::string shown =
      ": expected `,` or `}`, found `n`\n    { $group: { é: 1 n: 2 } },\n                     ^";
  EXPECT_TRUE(contains(refusal(view(pipeline)), "viewtide.toml:7:20" + shown));
  EXPECT_TRUE(contains(refusal(view("\n" + pipeline)), "viewtide.toml:8:20" + shown));
  EXPECT_TRUE(contains(refusal(kTop + "[views.v]\nsource = 'orders'\npipeline_file = 'p.js'", pipeline),
                       "p.js:3:20" + shown));
  EXPECT_TRUE(contains(refusal(kTop + "[views.v]\n" + R"(pipeline = "[{\"$match\": {\"\u00e9\": 1 oops}}]")"),
                       "viewtide.toml:4:42"));
}

// A main file, and those that it may include.
config::Config load_files(const std::string& main, const std::map<std::string, std::string>& others) {
  const harness::Project project;
  std::filesystem::create_directories(project.path() + "/[odd] name/views");
  for (const auto& [name, text] : others) {
    harness::write_file(project.path() + "/[odd] name/views/" + name, text);
  }
  harness::write_file(project.path() + "/[odd] name/main.toml", kTop + main);
  return config::load(project.path() + "/[odd] name/main.toml");
}

TEST(Config, IncludedFilesHaveTheirOwnDefaultsAndThenTheMainFiles) {
  const config::Config config = load_files(
      "include = ['views/*.toml', 'views/a.toml', 'views/*.none', 'views/*/none.toml']\n[defaults]\nsource = "
      "'orders'\nmax_lag = "
      "'5m'\n"
      "on_error = 'quarantine'\n[views.main]\npipeline = '[]'\non_error = "
      "'halt'\n[sources.orders]\nwatermark = 'at'",
      {{"b.toml", "\xEF\xBB\xBF[defaults]\r\nmax_lag = '9m'\r\n[views.b]\r\npipeline_file = 'b.js'\r\n"},
       {"b.js", "[{ $count: 'n' }]"},
       {"a.toml", "[views.a]\npipeline = '[]'"}});
  std::string seen;
  for (const config::View& read : config.views) {
    seen += fmt::format("{} {} {} {};", read.name, format_duration(read.max_lag.value_or(Duration())),
                        read.on_error == config::OnError::halt, read.watermark.has_value());
  }
  EXPECT_EQ(seen, "main 5m true true;a 5m false true;b 9m false true;");
}

TEST(Config, AMistakeInAnyFileNamesThatFileAndItsLine) {
  const std::string good = "[views.a]\nsource = 'orders'\npipeline = '[]'\n";
  const std::string all = "include = 'views/*'\n";
  const std::vector<std::array<std::string, 3>> cases{
      {all, good + "refersh = '1s'", "a.toml:4:1: unknown key"},
      {all, "lease = '1s'", "a.toml:1:9: `lease` belongs in the main file"},
      {all, "include = '*'", "`include` belongs in the main file"},
      {all + good, good, "main.toml:4 has a view of this name too"},
      {all + "[defaults]\nmax_lag = 5", good, "main.toml:5:11: `max_lag` must be a duration"},
      {all + "[defaults]\ntarget = 'x'", good, "main.toml:5:10: `target` differs from view to view"},
      {"include = 'views/b.toml'", good, "main.toml:3:11: there is no"},
      {"include = 'veiws/*.toml'", good, "main.toml:3:11: there is no"},
      {all + "timezone = 'Europe/Pariss'", good, "main.toml:4:12: this is not a name"},
      {all + "timezone = '/etc/localtime'", good, "this is not a name"},
      {all + "standby = 'hot'", good, "must be \"warm\" or \"cold\""},
      {all + "threads = 1", good, "from 4 to 256"},
      {all, good + "refresh = '61 3 * * *'", "a.toml:4:11: in `refresh`, `61` is no minute"},
      {all, good + "reconcile = 'manual'", "must be \"never\", an interval"},
      {all, good + "databases = 'a.*'", "`databases` takes names"},
      {all, good + "databases = 't*'\ntarget = { db = 'all', collection = 'x' }", "take `all` out"},
      {all, good + "databases = ['a', 't*']\ntarget = { db = 'a', collection = 'x' }", "take `a` out"},
      {all, good + "databases = ['a', 't*']\n[sources.'a.orders']\nwatermark = 'at'",
       "no view has `a.orders`"},
      {all, "[views.a]\npipeline_file = 'none.js'", "a.toml:2:17: cannot read"},
      {"include = 'views'", good, "main.toml:3:11: cannot read"},
      {"include = 'views/**/*.toml'", good, "main.toml:3:11: `**` is not supported"},
      {all + "[defaults]\nfreeze_after = '1d'", good, "this default applies to `a` at"}};
  for (const auto& [main, included, wanted] : cases) {
    std::string message = "accepted";
    try {
      load_files(main, {{"a.toml", included}});
    } catch (const UsageError& error) {
      message = error.what();
    }
    EXPECT_TRUE(contains(message, wanted));
  }
}

TEST(Config, HoldsTenThousandViews) {
  std::string toml = kTop + "[defaults]\nsource = 'orders'\n";
  for (int i = 0; i < 10'000; ++i) toml += fmt::format("[views.v{}]\npipeline = '[]'\n", i);
  EXPECT_EQ(load(toml).views.size(), 10'000);
  EXPECT_TRUE(contains(refusal(toml + "[views.more]\npipeline = '[]'"), "at most 10000 views"));
}

TEST(Config, MistakesAreNamed) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {view("[]", "max_delte = '5%'"),
       "viewtide.toml:6:1: unknown key `max_delte`; the nearest known key here is `max_delete`"},
      {view("[]", "watermark = 'at'"), "belongs in a [sources"},
      {view("[]", "max_delete = 50"), "must be a share"},
      {view("[]", "max_lag = '5'"), "must be a duration"},
      {view("[]", "strategy = 'fast'"), R"(must be one of "auto", "delta")"},
      {view("[]", "key = []"), "at least one field"},
      {view("[]", "key = ['$a']"), "cannot be part of the key"},
      {view("[]", "target = 'orders'"), "cannot also be the target"},
      {view("[]", "target = '_viewtide.views'"), "is reserved"},
      {view("[]", "indexes = ['{ total: -1 }']"), "as createIndexes takes it"},
      {view("[]", "pipeline_file = 'p.js'"), "exactly one of"},
      {view("[]", "[views.w]\nsource = 'a'\ntarget = 'v'\npipeline = '[]'"), "both write to shop.v"},
      {view("[{ $lookup: { from: 'w', pipeline: [], as: 'w' } }]",
            "[views.w]\nsource = 'v'\npipeline = '[]'"),
       "cycle (v reads w reads v)"},
      {view("[]", "freeze_after = '1d'"), "needs a `time_field`"},
      {view("[]", "[sources.order]\nwatermark = 'at'"), "no view has `order` as its source"},
      {view("[]", "[sources.orders]\nsweep = '1h'"), "needs `watermark`"},
      {view("[]", "[sources.orders]\nwatermark = 'at'\ntombstones = { collection = 'gone' }"), "needs `id`"},
      {"target_uri = 'mongodb://127.0.0.2/'\n" + view("[]", "strategy = 'bucket'"),
       "cannot reach the cluster"},
      {view("db.other.aggregate([])"), "names another collection"},
      {kTop + "[views.v]\npipeline = '[]'", "needs a `source`"},
      {kTop + "[views.v]\npipeline_file = 'absent.js'", "cannot read"},
      {"uri = 'mongodb://127.0.0.1/'\n[views.v]\nsource = 'a'\npipeline = '[]'", "set `database`"},
      {"database = 'shop'", "$VIEWTIDE_URI"},
      {kTop + "lease = = 3", "viewtide.toml:3:9"},
      {std::string("\xFF\xFEu\0r\0", 6), "not UTF-8"},
      {kTop + "#" + std::string(5'000'000, 'x'), "larger than 4 MiB"},
      {kTop + "a = " + std::string(100'000, '['), "viewtide.toml:3"},
  };
  for (const auto& [toml, message] : cases) {
    EXPECT_TRUE(contains(refusal(toml), message)) << toml.substr(0, 300);
  }
}

TEST(Config, AClosingStageMustBeSafeToReplay) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{ $merge: 'orders' }", "cannot also be the target"},
      {"{ $unionWith: { coll: 'a', pipeline: [{ $unionWith: 'b' }] } }, { $out: 'b' }",
       "the pipeline reads shop.b"},
      {"{ $merge: { into: 'v', whenNotMatched: 'fail' } }", "whenNotMatched: 'fail'"},
      {"{ $merge: { into: 'v', whenMatched: 'keepExisting' } }", "whenMatched: 'keepExisting'"},
      {"{ $merge: { into: 'v', whenMatched: 'fail' } }", "whenMatched: 'fail'"},
      {"{ $merge: { into: 'v', whenMatched: [{ $set: { n: { $add: ['$n', '$$new.n'] } } }] } }",
       "counts twice"},
      {"{ $out: 'v' }, { $match: {} }", "only be the last stage"},
  };
  for (const auto& [stages, message] : cases) {
    EXPECT_TRUE(contains(refusal(view("[" + stages + "]")), message));
  }

  const config::View merged = load(view("[{ $match: {} }, { $merge: { into: { db: 'reports', coll: 'daily' "
                                        "}, on: ['day', 'shop'] } }]"))
                                  .views.at(0);
  EXPECT_EQ(merged.target.full_name(), "reports.daily");
  EXPECT_EQ(merged.key, (Words{"day", "shop"}));
  EXPECT_EQ(bson::to_text(merged.pipeline), "[{ $match: {} }]");
}

TEST(Config, AFileSavedOnWindowsIsTheSame) {
  const std::string clean = view("[\n{ $set: { a: `two\nlines` } }\n]");
  std::string windows = "\xEF\xBB\xBF";
  for (const char letter : clean) windows += letter == '\n' ? "\r\n" : std::string(1, letter);
  EXPECT_EQ(bson::to_text(load(windows).views.at(0).pipeline),
            bson::to_text(load(clean).views.at(0).pipeline));
}

TEST(Plan, NamesTheStageThatMakesItFull) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"[{ $match: {} }, { $bucketAuto: {} }]", "$bucketAuto (stage 2)"},
      {"[{ $sample: { size: 1 } }]", "$sample (stage 1)"},
      {"[{ $match: { $sampleRate: 0.5 } }]", "uses $sampleRate"},
      {"[{ $set: { a: { $rand: {} } } }]", "uses $rand"},
      {"[{ $set: { a: '$$CLUSTER_TIME' } }]", "uses $$CLUSTER_TIME"},
      {"[{ $set: { a: { b: '$$NOW' } } }]", "uses $$NOW"},
      {"[{ $set: { a: '$$NOW' } }, { $match: { a: { $gt: 1 } } }]", "uses $$NOW"},
      {"[{ $set: { a: '$$NOW' } }, { $set: { b: '$a' } }]", "uses $$NOW"},
      {"[{ $set: { a: '$$NOW' } }, { $set: { b: '$$ROOT' } }]", "uses $$NOW"},
      {"[{ $lookup: { from: 'a', as: 'a', pipeline: [{ $sample: { size: 1 } }] } }]",
       "$lookup (stage 1) uses $sample"},
      {"db.orders.aggregate([{ $set: { a: '$$t' } }], { let: { t: '$$NOW' } })", "$set (stage 1) uses $$NOW"},
      {"db.orders.aggregate([], { let: { t: { $rand: {} } } })", "`let` option uses $rand"},
  };
  for (const auto& [pipeline, reason] : cases) {
    const plan::Plan plan = plan_of(pipeline);
    EXPECT_EQ(plan.strategy(), plan::Strategy::full) << pipeline;
    EXPECT_TRUE(contains(plan.reason, reason));
  }
}

TEST(Plan, StampsAndLiteralsDoNotPreventDelta) {
  const plan::Plan plan = plan_of(
      "[{ $set: { at: '$$NOW', text: { $literal: { $rand: '$$NOW' } } } }, { $project: { at: 1, too: '$$NOW' "
      "} }]");
  EXPECT_EQ(plan.strategy(), plan::Strategy::delta);
  EXPECT_EQ(plan.writes.now_fields, (Words{"at", "too"}));
}

}  // namespace
}  // namespace viewtide::test

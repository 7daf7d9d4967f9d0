// What a closing stage makes a view own, and what is refused. No server is involved.

#include "plan/target/write_plan.h"

#include <fmt/core.h>

#include "base/text.h"
#include "bson/print.h"
#include "plan/analysis/disjoint.h"
#include "plan/target/view_graph.h"
#include "support/scenario.h"

namespace viewtide::test {
namespace {

std::string table_of(std::string_view name, std::string_view source, std::string_view stages,
                     std::string_view more = "") {
  return fmt::format("[views.{}]\nsource = '{}'\npipeline = '''[{}]'''\n{}\n", name, source, stages, more);
}

config::Config linked(const std::string& tables) {
  const harness::Project project;
  project.configure("uri = 'mongodb://127.0.0.1/shop'\n" + tables);
  return plan::link_views(config::load(project.config_path()));
}

std::string objection_to(const std::string& tables) try {
  linked(tables);
  return "accepted";
} catch (const UsageError& error) {
  return error.what();
}

std::string owned_by(const std::string& stages) {
  const plan::Ownership owns =
      plan::WritePlan::of(linked(table_of("v", "products", stages)).views.at(0)).owns();
  const std::string paths = owns.kind == plan::Ownership::Kind::listed_fields
                                ? join({owns.paths.begin(), owns.paths.end()}, " ")
                            : owns.has_fields() ? "produced"
                                                : "rows";
  return paths + (owns.inserts ? "" : ", no inserts");
}

const std::string kCounts = "{ $group: { _id: '$k', n: { $sum: 1 } } }, ";
const std::string kReviews =
    "{ $lookup: { from: 'reviews', localField: '_id', foreignField: 'product', as: 'r' } }, ";

TEST(Ownership, FollowsTheClosingStage) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {kCounts, "rows"},
      {kCounts + "{ $out: 't' }", "rows"},
      {kCounts + "{ $merge: { into: 't', whenMatched: 'replace' } }", "rows"},
      {kCounts + "{ $merge: { into: 't', whenMatched: [{ $replaceWith: '$$new' }] } }", "rows"},
      {kCounts + "{ $merge: 't' }", "n"},
      {kCounts + "{ $set: { 'a.b': 1 } }, { $unset: 'n' }, { $merge: 't' }", "a"},
      {kCounts + "{ $merge: { into: 't', whenMatched: [{ $replaceWith: { $mergeObjects: ['$$ROOT', '$$new'] "
                 "} }] } }",
       "n"},
      {kCounts + "{ $merge: { into: 't', whenNotMatched: 'discard' } }", "n, no inserts"},
      {kCounts +
           "{ $merge: { into: 't', whenMatched: [{ $set: { a: { b: '$$new.n' } } }, { $unset: 'c' }] } }",
       "a.b c"},
      {"{ $project: { _id: 0, sku: 1, x: '$y' } }, { $merge: { into: 't', on: 'sku' } }", "x"},
      {"{ $set: { x: 1 } }, { $merge: 't' }", "produced"},
      {kCounts + "{ $replaceWith: { $mergeObjects: ['$_id', { n: '$n' }] } }, { $merge: 't' }", "produced"},
      {kReviews + "{ $set: { rating: { $avg: '$r.stars' } } }, { $unset: 'r' }, { $merge: 'products' }",
       "rating, no inserts"},
      {kReviews +
           "{ $project: { name: 1, sku: '$sku', 'stats.n': { $size: '$r' } } }, { $merge: 'products' }",
       "stats.n, no inserts"},
      {"{ $set: { a: 1 } }, { $set: { b: '$a' } }, { $match: { b: 1 } }, { $merge: { into: 'products', "
       "whenMatched: 'replace' } }",
       "a b, no inserts"},
      {"{ $unwind: '$items' }, { $group: { _id: '$_id', name: { $first: '$name' }, n: { $sum: '$items.n' } } "
       "}, { $merge: 'products' }",
       "n, no inserts"},
  };
  for (const auto& [stages, owned] : cases) EXPECT_EQ(owned_by(stages), owned) << stages;
}

TEST(Ownership, MergingIntoAStoredDocumentOwnsTheMergedFields) {
  for (const char* fields : {"'$$new.stats'", "{ n: '$$new.stats.n' }"}) {
    EXPECT_EQ(owned_by(kCounts +
                       "{ $project: { stats: { n: '$n' } } }, { $merge: { into: 't', whenMatched: [{ $set: { "
                       "stats: { $mergeObjects: ['$stats', " +
                       fields + "] } } }] } }"),
              "stats.n");
  }
}

TEST(Ownership, NoPipelineIsAdvisedThatWouldEraseValues) {
  const auto objection = [](const std::string& stages, const std::string& fields) {
    return objection_to(table_of(
        "v", "orders", stages + "{ $merge: { into: 't', whenMatched: [{ $set: " + fields + " }] } }"));
  };
  for (const std::string& text :
       {objection(kCounts, "{ left: { $subtract: ['$left', '$$new.n'] } }"),
        objection(kCounts, "{ since: { $ifNull: ['$since', '$$NOW'] } }"),
        objection(kCounts, "{ all: { $mergeObjects: ['$all', '$$new.n'] } }"),
        objection(kCounts, "{ n: { $add: ['$n', '$$new.n'] }, m: { $add: ['$x', '$$new.n'] } }"),
        objection("{ $project: { _id: '$k', n: 1 } }, ", "{ n: { $add: ['$n', '$$new.n'] } }")}) {
    EXPECT_TRUE(contains(text, "on the stored value"));
    EXPECT_FALSE(contains(text, "Use this pipeline"));
  }
  EXPECT_TRUE(contains(objection(kCounts, "{ n: '$$new.count' }"), "`count`, which no row has"));
  EXPECT_TRUE(contains(objection("{ $match: { born: { $gt: ISODate('2000-01-01') } } }, " + kCounts,
                                 "{ n: { $add: ['$n', '$$new.n'] } }"),
                       "The filter { born: "));
  EXPECT_TRUE(contains(
      objection_to(table_of("v", "orders",
                            "{ $match: { tax: null } }, { $set: { tax: '$n' } }, { $merge: 'orders' }")),
      "[\n  { $set: { tax: '$n' } },\n  { $merge: { into: 'orders' } },\n]"));
}

TEST(Ownership, APipelineMustNotReadWhatItWrites) {
  for (const char* stages : {
           "{ $set: { n: { $add: ['$n', 1] } } }",
           "{ $match: { n: { $exists: false } } }, { $set: { n: 1 } }",
           "{ $match: { $or: [{ 'n.0.x': 1 }] } }, { $set: { n: 1 } }",
           "{ $sort: { n: 1 } }, { $limit: 3 }, { $set: { n: 1 } }",
           "{ $set: { copy: '$stats' } }, { $set: { 'stats.n': 1 } }",
           "{ $set: { size: { $bsonSize: '$$ROOT' } } }",
           "{ $set: { n: { $getField: 'n' } } }",
           "{ $set: { n: { $let: { vars: { all: '$$CURRENT' }, in: '$$all.n' } } } }",
           "{ $fill: { output: { n: { value: 0 } } } }",
           "{ $setWindowFields: { sortBy: { rank: 1 }, output: { rank: { $rank: {} } } } }",
           "{ $group: { _id: '$parent', n: { $top: { sortBy: { n: 1 }, output: '$x' } } } }",
           "{ $lookup: { from: 'products', localField: 'parent', foreignField: '_id', as: 'p' } }, { "
           "$project: { n: { $first: '$p.n' } } }",
           "{ $lookup: { from: 'products', localField: 'x', foreignField: 'n', as: 'p' } }, { $project: { n: "
           "{ $size: '$p' } } }",
           "{ $lookup: { from: 'other', let: { n: '$n' }, pipeline: [{ $match: { $expr: '$$n' } }], as: 'n' "
           "} }",
           "{ $lookup: { from: 'products', pipeline: [], as: 'p' } }, { $project: { n: { $size: { $filter: { "
           "input: '$p', cond: '$$this.n' } } } } }",
       }) {
    EXPECT_TRUE(
        contains(objection_to(table_of("v", "products", stages + std::string(", { $merge: 'products' }"))),
                 "change its own input"))
        << stages;
  }
}

// The pipeline that a refusal prints has to be accepted itself.
TEST(Ownership, ARefusalGivesThePipelineThatIsSafe) {
  const std::string recent = "{ $match: { paid: true, at: { $gte: ISODate('2024-01-01') } } }, ";
  const std::vector<std::pair<std::string, std::string>> cases{
      {recent + kCounts +
           "{ $merge: { into: 't', whenMatched: [{ $set: { n: { $add: [{ $ifNull: ['$n', 0] }, '$$new.n'] } "
           "} }] } }",
       "{ $match: { paid: true } },\n  { $group: { _id: '$k', n: { $sum: 1 } } },\n  { $merge: { into: 't', "
       "whenMatched: [{ $set: { n: '$$new.n' } }] } }"},
      {kCounts + "{ $merge: { into: 't', whenMatched: [{ $set: { share: { $divide: ['$$new.n', '$seats'] } } "
                 "}] } }",
       "'$$new.stored.seats'"},
      {kCounts + "{ $merge: { into: 't', whenMatched: [{ $project: { n: 1 } }] } }", "whenMatched: 'merge'"},
      {kCounts + "{ $merge: { into: 't', whenMatched: 'keepExisting' } }", "whenMatched: 'merge'"},
      {kCounts + "{ $merge: { into: 't', whenNotMatched: 'fail' } }", "whenNotMatched: 'discard'"},
      {"{ $set: { price: { $multiply: ['$price', 2] } } }, { $merge: 'products' }",
       "computed_price: '$$new.price'"},
      {"{ $set: { a: '$b' } }, { $out: 'products' }",
       "{ $merge: { into: 'products', whenMatched: 'merge', whenNotMatched: 'discard' } }"},
  };
  for (const auto& [stages, advice] : cases) {
    const std::string refusal = objection_to(table_of("v", "products", stages));
    ASSERT_TRUE(contains(refusal, advice));
    const std::string printed = refusal.substr(refusal.find("\n[") + 2);
    EXPECT_EQ(objection_to(table_of("v", "products", printed.substr(0, printed.size() - 1))), "accepted")
        << refusal;
  }
}

TEST(Ownership, SettingsAreChecked) {
  const std::string merged = kCounts + "{ $merge: 't' }";
  EXPECT_TRUE(contains(objection_to(table_of("v", "a", merged, "when_absent = '{ m: 0 }'")),
                       "`m`, which is not among the view's fields: `n`"));
  EXPECT_TRUE(contains(objection_to(table_of("v", "a", merged, "when_absent = 'zero'")),
                       R"(must be "remove", "keep")"));
  EXPECT_TRUE(
      contains(objection_to(table_of("v", "a", merged, "owns_rows = { a = 1 }")), "a query in quotes"));
  EXPECT_TRUE(contains(objection_to(table_of("v", "a", kCounts + "{ $merge: { into: 't', whenMatch: 1 } }")),
                       "the nearest is `whenMatched`"));
}

TEST(ViewGraph, RefusesAnOverlap) {
  const auto both = [](const std::string& first, const std::string& second, std::string_view rows = "",
                       std::string_view others = "") {
    return objection_to(table_of("a", "x", first, rows) + table_of("b", "y", second, others));
  };
  const auto setting = [](std::string_view path) {
    return fmt::format("{}{{ $merge: {{ into: 't', whenMatched: [{{ $set: {{ '{}': '$$new.n' }} }}] }} }}",
                       kCounts, path);
  };
  const std::string whole = kCounts + "{ $out: 't' }";
  EXPECT_EQ(both(setting("stats.a"), setting("stats.b")), "accepted");
  EXPECT_TRUE(contains(both(setting("stats.a"), setting("stats")), "both write `stats` of shop.t"));
  EXPECT_TRUE(contains(both(setting("a"), whole), "both write to shop.t"));
  EXPECT_TRUE(contains(both(setting("a"), "{ $merge: 't' }"), "does not name its fields"));
  EXPECT_TRUE(contains(
      both(setting("sku"), "{ $project: { sku: 1, z: 1 } }, { $merge: { into: 't', on: 'sku' } }"), "`sku`"));
  EXPECT_EQ(both(whole, whole, "owns_rows = '{ p: 1 }'", "owns_rows = '{ p: 2 }'"), "accepted");
  EXPECT_TRUE(contains(both(whole, whole, "owns_rows = '{ p: 1 }'", "owns_rows = '{ q: 2 }'"), "both write"));
}

TEST(ViewGraph, GoesByPaths) {
  const std::string count = table_of(
      "count", "products", kReviews + "{ $project: { n: { $size: '$r' } } }, { $merge: 'products' }");
  const auto copying = [](std::string_view name, std::string_view field) {
    return table_of(
        name, "reviews",
        fmt::format(
            "{{ $lookup: {{ from: 'products', localField: 'product', foreignField: '_id', as: 'p' }} }}, "
            "{{ $unwind: '$p' }}, {{ $project: {{ {}: '$p.{}' }} }}, {{ $merge: 'reviews' }}",
            name, field));
  };
  const auto views = linked(copying("of_n", "n") + copying("of_name", "name") + count).views;
  EXPECT_EQ(views.at(0).name, "count");
  EXPECT_EQ(views.at(1).upstream_views, Words{"count"});
  EXPECT_TRUE(views.at(2).upstream_views.empty());
  const std::string back = table_of(
      "back", "products", kReviews + "{ $project: { n: { $sum: '$r.of_n' } } }, { $merge: 'products' }");
  EXPECT_TRUE(contains(objection_to(back + copying("of_n", "n")), "cycle (back reads of_n reads back)"));
}

TEST(Queries, AreDisjointOnlyWhenThatIsPlain) {
  const auto disjoint = [](std::string_view first, std::string_view second) {
    return plan::are_disjoint(js(first), js(second));
  };
  EXPECT_TRUE(disjoint("{ a: 1, b: 1 }", "{ $and: [{ b: { $in: [2, 3] } }] }"));
  EXPECT_TRUE(disjoint("{ a: { $lt: 5 } }", "{ a: { $gte: 5 } }"));
  EXPECT_TRUE(disjoint("{ a: 'x' }", "{ a: { $ne: 'x' } }"));
  EXPECT_TRUE(disjoint("{ a: 'x' }", "{ a: { $exists: false } }"));
  EXPECT_FALSE(disjoint("{ a: { $lte: 5 } }", "{ a: { $gte: 5 } }"));
  EXPECT_FALSE(disjoint("{ a: 1 }", "{ a: 1.0 }"));
  EXPECT_FALSE(disjoint("{ a: null }", "{ a: { $exists: false } }"));
  EXPECT_FALSE(disjoint("{ a: /^x/ }", "{ a: 'xy' }"));
  EXPECT_FALSE(disjoint("{ $or: [{ a: 1 }, { b: 1 }] }", "{ a: 2 }"));
}

TEST(Check, NeedsNoServer) {
  const harness::Project project;
  project.configure(table_of("v", "orders", kCounts + "{ $merge: 'customers' }"));
  EXPECT_TRUE(ended(project.run({"check"}), 0, "v: valid; delta"));
  project.configure("uri = 'mongodb://127.0.0.1:1/shop'\n" + table_of("v", "orders", "{ $grup: {} }"));
  EXPECT_TRUE(ended(project.run({"check"}), 2, "the nearest is $group"));
  project.configure(table_of("v", "orders", "{ $limit: 1 }", "strategy = 'bucket'"));
  EXPECT_TRUE(ended(project.run({"check", "--json"}), 2, "reaches beyond one bucket"));
}

}  // namespace
}  // namespace viewtide::test

// The operators and the ledger by themselves: evaluated documents in, changed rows out. No server is started.

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "bson/print.h"
#include "bson/shell_parser.h"
#include "dataflow/dataflow.h"
#include "state/folder.h"

namespace viewtide::dataflow {
namespace {

using bson::doc;
using bson::Owned;
using bson::parse_value;

// One step that feeds an operator, and one that takes its rows to the output as they are.
plan::Steps steps_around(plan::Operator op) {
  return {.steps = {{.input = 0, .op = 0}, {.upstream = 0, .op = 1}},
          .operators = {std::move(op), {.kind = plan::Output{}}}};
}

plan::Steps grouping(std::string accumulator, std::optional<int64_t> n = std::nullopt) {
  const plan::Accumulator planned{.field = "v", .name = std::move(accumulator), .argument = "x", .most = n};
  return steps_around({.kind = plan::Group{.accumulators = {planned}}});
}

plan::Steps copying() { return {.steps = {{.input = 0}}, .operators = {{.kind = plan::Output{}}}}; }

class Bench {
 public:
  explicit Bench(plan::Steps plan) : plan_(std::move(plan)) {
    reopen();
    dataflow_->start();
  }

  // Forgets all that is not committed, as a new process would.
  void reopen() {
    dataflow_.reset();
    store_.emplace(directory_.path());
    dataflow_.emplace(plan_, RowKey({"_id"}), *store_);
  }

  // The source's document with that _id now evaluates to these, or to nothing.
  void evaluates_to(int id, const std::vector<Owned>& documents) {
    const Owned origin_id(id);
    const std::vector origins{bson::ordered_key(origin_id)};
    std::vector<Owned> with_ids;
    with_ids.reserve(documents.size());
    Results results;
    for (const Owned& document : documents) {
      results.documents.push_back(
          {origins[0], origin_id, with_ids.emplace_back(bson::joined(doc("_id", id), document))});
    }
    dataflow_->apply(0, origins, dataflow_->read_ledger(0, origins), results);
    dataflow_->commit();
  }
  void evaluates_to(int id, const char* document) { evaluates_to(id, {parse_value(document)}); }
  void remove(int id) { evaluates_to(id, std::vector<Owned>()); }

  // Empties the outbox. A row that is to go is shown as its key, and one that cannot be written as its flaw.
  Owned publish() {
    const Outbox::Page page = dataflow_->outbox().page("", 100);
    bson::ArrayBuilder shown;
    for (const Row& row : page.rows) {
      shown.add(row.document.present() ? row.document
                                       : doc(row.flaw.empty() ? "gone" : "flawed", row.key_values.first()));
    }
    dataflow_->outbox().acknowledge(page.rows, 1);
    return shown.finish();
  }

  testing::AssertionResult publishes(const char* rows) {
    const std::string actual = bson::to_text(publish());
    return actual == bson::to_text(parse_value(rows)) ? testing::AssertionSuccess()
                                                      : testing::AssertionFailure() << actual;
  }

 private:
  plan::Steps plan_;
  state::ScratchDirectory directory_;
  std::optional<state::Store> store_;
  std::optional<Dataflow> dataflow_;
};

TEST(Group, MovesADocumentFromItsOldGroupToItsNew) {
  Bench bench(grouping("$sum"));
  bench.evaluates_to(1, "{ key: 'a', x: 5 }");
  bench.evaluates_to(2, "{ key: 'a', x: 7 }");
  EXPECT_TRUE(bench.publishes("[{ _id: 'a', v: 12 }]"));
  bench.evaluates_to(2, "{ key: 'b', x: 7 }");
  EXPECT_TRUE(bench.publishes("[{ _id: 'a', v: 5 }, { _id: 'b', v: 7 }]"));
  bench.remove(1);
  EXPECT_TRUE(bench.publishes("[{ gone: 'a' }]"));
}

TEST(Ledger, MakesAReplayChangeNothing) {
  Bench bench(grouping("$sum"));
  bench.evaluates_to(1, "{ key: 'a', x: 5 }");
  bench.publish();
  bench.reopen();
  bench.evaluates_to(1, "{ key: 'a', x: 5 }");
  bench.remove(9);
  EXPECT_TRUE(bench.publishes("[]"));
}

TEST(Ledger, TakesBackEachElementThatWasUnwound) {
  Bench bench(grouping("$push"));
  bench.evaluates_to(1, {parse_value("{ key: 'a', x: 1 }"), parse_value("{ key: 'a', x: 2 }"),
                         parse_value("{ key: 'b', x: 3 }")});
  EXPECT_TRUE(bench.publishes("[{ _id: 'a', v: [1, 2] }, { _id: 'b', v: [3] }]"));
  bench.evaluates_to(1, "{ key: 'a', x: 2 }");
  EXPECT_TRUE(bench.publishes("[{ _id: 'a', v: [2] }, { gone: 'b' }]"));
}

TEST(Output, GivesAKeyToNeitherOfTwoRowsThatShareIt) {
  Bench bench(copying());
  bench.evaluates_to(1, "{ row: { _id: 'k', n: 1 } }");
  bench.evaluates_to(2, "{ row: { _id: 'k', n: 2 } }");
  EXPECT_TRUE(bench.publishes("[{ flawed: 'k' }]"));
  bench.remove(1);
  EXPECT_TRUE(bench.publishes("[{ _id: 'k', n: 2 }]"));
}

// Few ids and values, so that groups empty and best values leave all the time.
TEST(Accumulators, GiveAfterAnyChangesWhatTheyGiveFromScratch) {
  constexpr std::array kAccumulators{
#define ACCUMULATOR(name, factory, argument, n, order, ...) std::pair(name, n),
#include "plan/accumulators.def"
#undef ACCUMULATOR
  };
  for (const auto& [name, takes_n] : kAccumulators) {
    SCOPED_TRACE(name);
    const plan::Steps plan = grouping(name, takes_n ? std::optional(2) : std::nullopt);
    std::mt19937 random(1);
    Bench changed(plan);
    std::map<int, Owned> source;
    for (int change = 0; change < 60; ++change) {
      const auto id = static_cast<int>(random() % 5);
      if (change < 59 && random() % 3 == 0) {
        source.erase(id);
        changed.remove(id);
      } else {
        source[id] = doc({{"key", "a"}, {"x", change < 59 ? static_cast<int>(random() % 4) : 9}});
        changed.evaluates_to(id, {source[id]});
      }
      if (change == 30) changed.reopen();
      if (change < 59) changed.publish();
    }
    Bench fresh(plan);
    for (const auto& [id, document] : source) fresh.evaluates_to(id, {document});
    const Owned expected = fresh.publish();
    ASSERT_TRUE(expected.first()["v"].present());
    EXPECT_EQ(bson::to_text(changed.publish()), bson::to_text(expected));
  }
}

}  // namespace
}  // namespace viewtide::dataflow

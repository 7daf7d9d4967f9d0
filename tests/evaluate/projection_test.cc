// The queries that stand in for a step's own give just what those do on the server.

#include "evaluate/projection.h"

#include "bson/print.h"
#include "plan/rewrite/side_by_side.h"
#include "support/property.h"

namespace viewtide::test {
namespace {

using bson::doc;
using bson::Owned;

class StandInQueries : public testing::Test {
 protected:
  void SetUp() override {
    view_.insert(R"([
        { _id: 1, a: 1, b: { c: 2, d: [1, { c: 3 }] }, _v1: 'mine', 0: 'zero' },
        { _id: 2, b: [{ c: 1 }, 5, [{ c: 4 }], {}], a: null, key: [{ day: 1 }] },
        { _id: 3 },
        { _id: 'four', a: [], b: 7, _v2: { c: 1 }, key: 'own' },
        { _id: { a: 5 }, a: Long(5), b: {}, '$odd': 1, 'b.c': 9 }])");
  }

  Owned run(bson::Value pipeline) const { return bson::array_of(view_.db.aggregate("src", pipeline)); }

  static Owned some_shape(int depth) {
    constexpr std::string_view kLeaves =
        R"(['$a', '$b', '$b.c', '$_id', '$_id.a', '$_v1', '$_v2', '$0', '$key', '$none',
        '$$ROOT', '$$REMOVE', 'text', '', 0, 1, true, false, null, ISODate('2024-01-01'), [], ['$none', '$a'],
        [{ x: '$a' }], { $literal: { a: 1 } }, { $type: '$a' }, { $first: [[]] }])";
    bson::DocumentBuilder shape;
    for (const char* name : {"_id", "key", "a", "0", "_v1"}) {
      const int64_t choice = between(0, 6);
      if (choice < 2) continue;
      shape.add(name, choice == 2 && depth > 0 ? some_shape(depth - 1) : one_of_these(kLeaves));
    }
    return shape.finish();
  }

 private:
  Scenario view_;
};

TEST_F(StandInQueries, AProjectionGivesWhatReplaceWithDoes) {
  EXPECT_TRUE(holds([&] {
    const Owned shape = some_shape(2);
    RC_PRE(!shape.empty());
    const Owned pipeline = bson::array({js("{ $match: { _id: { $ne: 0 } } }"), doc("$replaceWith", shape)});
    RC_LOG() << bson::to_text(pipeline);
    const evaluate::Projection projection(pipeline);
    RC_ASSERT(projection.pipeline()["1"].first_name() == "$project");
    const Owned results = projection.results(run(projection.pipeline()));
    RC_ASSERT(bson::array_of(bson::elements_of(results)).bytes() == run(pipeline).bytes());
  }));
}

TEST_F(StandInQueries, OtherPipelinesGoToTheServerAsTheyAre) {
  for (const char* text :
       {"[]", "[{ $match: {} }]", "[{ $replaceWith: '$b' }]", "[{ $replaceWith: { $mergeObjects: ['$b'] } }]",
        "[{ $unwind: '$b' }, { $replaceWith: { _id: '$_id' } }]"}) {
    EXPECT_TRUE(evaluate::Projection(js(text)).pipeline() == js(text)) << text;
  }
}

TEST_F(StandInQueries, PipelinesSideBySideGiveWhatEachDoes) {
  const Owned pipelines = js(R"([
      [{ $unwind: '$b' }, { $match: { _id: { $ne: 1 }, $expr: '$a' } }, { $replaceWith: { _id: '$_id', x: '$b' } }],
      [{ $unwind: '$b' }, { $match: { _id: { $ne: 1 } } }, { $replaceWith: { _id: '$_id', y: '$a' } }],
      [{ $unwind: '$b' }, { $match: { $expr: { $and: ['$b.c', '$key'] } } }, { $match: { _id: { $ne: 1 } } },
       { $replaceWith: { _id: '$_id' } }]])");
  const Owned together = run(plan::side_by_side(bson::elements_of(pipelines)));
  for (const auto& [number, pipeline] : pipelines) {
    bson::ArrayBuilder own;
    for (const bson::Field& results : together) own.add(results.value[number]);
    EXPECT_GT(own.count(), 0U);
    EXPECT_EQ(bson::to_text(own.finish()), bson::to_text(run(pipeline)));
  }
}

TEST_F(StandInQueries, PipelinesThatDifferInMoreStayApart) {
  const Owned plain = js("[{ $replaceWith: { _id: '$_id' } }]");
  for (const char* first : {"[{ $match: { a: 1 } }]", "[{ $unwind: '$b' }]"}) {
    const Owned other = bson::concatenated(js(first), plain);
    EXPECT_FALSE(plan::side_by_side(std::vector<bson::Value>{plain, other}).present()) << first;
  }
}

}  // namespace
}  // namespace viewtide::test

#include "harness/tpch.h"

#include "support/scenario.h"

// TPC-H's queries as views, after a few changes to every table. `./dev bench tpch` does the same on more
// data.
namespace viewtide::test {
namespace {

using harness::Tpch;

constexpr int kTpchOrders = 6000;

// Each layout is loaded on first use.
const Tpch& tpch_data(Tpch::Layout layout) {
  static std::map<Tpch::Layout, Tpch> loaded;
  return loaded.try_emplace(layout, replica_set().client(), layout, kTpchOrders).first->second;
}

class TpchQuery : public testing::TestWithParam<std::tuple<Tpch::Layout, int>> {
 protected:
  void SetUp() override {
    project_.configure(data_.toml(replica_set().uri(), query_));
    refresh();
    // This one reads past the build's own writes in the oplog.
    refresh();
    data_.change();
    changed_ = true;
  }

  void TearDown() override {
    project_.run({"drop", "v", "--delete-target"});
    if (changed_) data_.undo();
  }

  bson::Owned refresh() const { return harness::json_lines(project_.must_run({"refresh", "--json"})).at(0); }

  const Tpch& data_ = tpch_data(std::get<0>(GetParam()));
  const Tpch::Query query_ = Tpch::queries(std::get<0>(GetParam())).at(std::get<1>(GetParam()));

 private:
  harness::Project project_;
  bool changed_ = false;
};

TEST_P(TpchQuery, IsExactAndExaminesLittle) {
  bson::Owned report;
  std::vector<bson::Owned> expected;
  const int64_t by_refresh = data_.examined_by([&] { report = refresh(); });
  const int64_t by_query =
      data_.examined_by([&] { expected = data_.database().aggregate(query_.source, query_.pipeline); });

  EXPECT_TRUE(has_fields(report, js("{ strategy: 'delta', mode: 'incremental' }")));
  EXPECT_FALSE(expected.empty());
  EXPECT_EQ(difference(expected, data_.database().find("v"), Numbers::same_type), "");
  EXPECT_LT(by_refresh, Tpch::kMostExamined * static_cast<double>(by_query)) << bson::to_text(report);
}

std::string tpch_test_name(const testing::TestParamInfo<TpchQuery::ParamType>& info) {
  const auto& [layout, index] = info.param;
  return Tpch::name_of(layout) + "_" + Tpch::queries(layout).at(index).name;
}

INSTANTIATE_TEST_SUITE_P(, TpchQuery,
                         testing::Combine(testing::Values(Tpch::Layout::tables, Tpch::Layout::embedded),
                                          testing::Range(0, 22)),
                         tpch_test_name);

// The pipelines of a query were written apart, so this checks both of them, and the changes.
TEST(TpchLayouts, GiveTheSameRows) {
  const auto rows = [](Tpch::Layout layout, size_t index) {
    const Tpch::Query query = Tpch::queries(layout).at(index);
    return tpch_data(layout).database().aggregate(query.source, query.pipeline);
  };
  for (size_t index = 0; index < 22; ++index) {
    EXPECT_EQ(
        difference(rows(Tpch::Layout::tables, index), rows(Tpch::Layout::embedded, index), Numbers::by_value),
        "")
        << "query " << index + 1;
  }
}

}  // namespace
}  // namespace viewtide::test

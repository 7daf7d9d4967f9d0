// Runs the folders of examples/ as their README says.

#include "support/scenario.h"

namespace viewtide::test {
namespace {

struct Example {
  std::string name;
  std::string target;
  std::string mode = "incremental";  // of the refresh after the changes
  int status = 0;
};

void run_example(const Example& example, Cluster& source, Cluster& destination) {
  const std::string folder = VIEWTIDE_ROOT "/examples/" + example.name;
  const harness::Database database(source.client(), example.name);
  const auto run_script = [&](const std::string& file) {
    const std::string text = harness::read_file(folder + "/" + file);
    const bson::Owned commands = js(text.substr(0, text.find(".forEach(")));
    for (const bson::Field& command : commands) database.run(command.value);
  };
  const state::ScratchDirectory state;
  const auto viewtide = [&](const std::string& command) {
    return harness::Process({harness::program(), "-c", folder + "/viewtide.toml", command, "--json"},
                            {{"VIEWTIDE_URI", source.uri()},
                             {"VIEWTIDE_TARGET_URI", destination.uri()},
                             {"VIEWTIDE_STATE_DIR", state.path()}})
        .wait();
  };
  run_script("setup.js");
  EXPECT_TRUE(ended(viewtide("explain"), 0));
  EXPECT_TRUE(ended(viewtide("refresh"), 0, R"("mode": "build")"));
  run_script("changes.js");
  EXPECT_TRUE(ended(viewtide("refresh"), example.status, R"("mode": ")" + example.mode));
  EXPECT_TRUE(ended(viewtide("verify"), example.status));

  const bson::Owned expected = js(harness::read_file(folder + "/expected.js"));
  const auto rows = bson::elements_of(expected);
  const auto actual = harness::Database(destination.client(), example.name)
                          .aggregate(example.target, js("[{ $unset: 'changed_at' }]"));
  EXPECT_EQ(difference({rows.begin(), rows.end()}, actual, Numbers::same_type), "");
}

TEST(Examples, DailySales) { run_example({"daily_sales", "sales_by_day"}, replica_set(), replica_set()); }

TEST(Examples, StockOnHand) { run_example({"stock_on_hand", "on_hand"}, standalone(), standalone()); }

TEST(Examples, CustomerCopy) {
  run_example({.name = "customer_copy", .target = "customers", .status = 5}, replica_set(), standalone());
}

TEST(Examples, SensorRollup) { run_example({"sensor_rollup", "hourly"}, replica_set(), replica_set()); }

}  // namespace
}  // namespace viewtide::test

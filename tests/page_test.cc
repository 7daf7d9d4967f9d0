#include <unistd.h>

#include <sstream>

#include "bson/print.h"
#include "support/serving.h"

// What `viewtide run` shows: its page in a real browser, its metrics and its log.
namespace viewtide::test {
namespace {

constexpr std::string_view kMarkup = R"(<img src=x onerror="document.title='owned'">)";

// A sound view, one that fails with markup in its name and its error, and one with a document in quarantine.
class Watched : public testing::Test {
 protected:
  Watched() {
    const std::string failing = "source = 'src'\npipeline = \"[{ $project: { x: { $toInt: '$text' } } }]\"\n";
    view.define(kSums, "[views.partial]\non_error = 'quarantine'\n" + failing +
                           R"([views."<img src=x onerror=\"document.title='owned'\">"])" +
                           "\ntarget = 'marked'\n" + failing);
    view.insert_numbered(0, 20);
    view.db.insert(
        "src",
        bson::array({bson::doc({{"_id", "odd"}, {"text", "<script>document.title='owned'</script>"}})}));
    service = view.project.serve({"--json"});
    poll_until("each view has settled", [&] {
      const std::string page = http_get(service.url);
      return contains(page, ">fresh<") && contains(page, ">incomplete<") && contains(page, ">failed<");
    });
  }

  Scenario view;
  Service service;
};

TEST_F(Watched, ThePageRendersOfflineAndKeepsMarkupAsText) {
  const state::ScratchDirectory profile;
  Words browser{"chromium",
                "--headless",
                "--disable-gpu",
                "--disable-quic",
                "--no-first-run",
                "--no-proxy-server",
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-sync",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                "--user-data-dir=" + profile.path(),
                "--virtual-time-budget=4000",
                "--dump-dom",
                service.url};
  if (geteuid() == 0) browser.emplace_back("--no-sandbox");
  const Exited shown = harness::Process(browser).wait();
  ASSERT_TRUE(ended(shown, 0, "<title>Viewtide</title>"));
  EXPECT_TRUE(contains(shown.out, R"(&lt;img src=x onerror="document.title='owned'"&gt;)"));
  EXPECT_TRUE(contains(shown.out, "&lt;script&gt;document.title='owned'&lt;/script&gt;"));
  EXPECT_FALSE(contains(shown.out, kMarkup));
  EXPECT_TRUE(contains(shown.out, "In quarantine"));
  EXPECT_TRUE(contains(shown.out, "Recent refreshes"));
  EXPECT_TRUE(contains(shown.out, view.db.name() + ".src</text>"));
  EXPECT_FALSE(contains(shown.out, "<canvas></canvas>")) << "a chart was not drawn";
  EXPECT_FALSE(contains(shown.out, "://"));
}

TEST_F(Watched, MetricsAndAlertsPassPromtool) {
  const std::string file = view.project.path() + "/metrics";
  const std::string text = http_get(service.url + "metrics");
  harness::write_file(file, text.substr(text.find('\n') + 1));
  EXPECT_TRUE(ended(harness::Process({"sh", "-c", "promtool check metrics < \"$0\"", file}).wait(), 0));
  EXPECT_EQ(metric(service, R"(viewtide_quarantined{view="partial"})"), 1);
  EXPECT_EQ(metric(service, R"(viewtide_rows_written_total{view="v"})"), 11);
  EXPECT_EQ(metric(service,
                   R"(viewtide_state{state="failed",view="<img src=x onerror=\"document.title='owned'\">"})"),
            1);

  const std::string rules = VIEWTIDE_ROOT "/deploy/alerts.yml";
  EXPECT_TRUE(ended(harness::Process({"promtool", "check", "rules", rules}).wait(), 0, "SUCCESS"));
  const std::string alerts = harness::read_file(rules);
  for (size_t at = alerts.find("viewtide_"); at != std::string::npos; at = alerts.find("viewtide_", at + 1)) {
    const size_t end = alerts.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", at);
    EXPECT_TRUE(contains(text, "\n" + alerts.substr(at, end - at) + "{"));
  }
}

TEST_F(Watched, RoutesAreReadOnlyAndLogsAreJson) {
  EXPECT_EQ(http_get(service.url + "healthz"), "200\nok\n");
  EXPECT_EQ(http_get(service.url + "readyz"), "200\nok\n");
  EXPECT_TRUE(http_get(service.url, {"--data", "x"}).starts_with("4"));
  const std::string taken = service.url.substr(std::string_view("http://").size(),
                                               service.url.size() - std::string_view("http:///").size());
  EXPECT_TRUE(ended(view.project.run({"run"}, {{"VIEWTIDE_LISTEN", taken}}), 1, "cannot listen on"));

  std::istringstream log(service.stop().err);
  int errors = 0;
  for (std::string line; std::getline(log, line);) {
    const bson::Owned entry = bson::from_json(line).value_or(bson::Owned());
    EXPECT_TRUE(entry["time"].present() && entry["message"].present()) << line;
    errors += entry["level"].as_string() == "error" && entry["view"].as_string() == kMarkup ? 1 : 0;
  }
  EXPECT_EQ(errors, 1);
}

}  // namespace

}  // namespace viewtide::test

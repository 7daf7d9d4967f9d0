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

TEST_F(Watched, NoRouteGivesMoreThanItsBody) {
  for (const std::string route : {"", "page.css", "page.js", "metrics", "healthz", "readyz", "nowhere"}) {
    SCOPED_TRACE(route);
    const std::string url = service.url + route;
    const std::string whole = http_get(url);
    for (const std::string& range : Words{"bytes=0-999", "bytes=0-99999999", "bytes=99999999-",
                                          "bytes=-99999999", "bytes=1-2,0-9999999,-5", "bytes=-"}) {
      const std::string answer = http_get(url, {"--header", "Range: " + range});
      // These two change from one moment to the next.
      if (route.empty() || route == "metrics") {
        EXPECT_TRUE(answer.starts_with(whole.substr(0, 20)) && answer.find('\0') == std::string::npos)
            << range;
      } else {
        EXPECT_TRUE(answer == whole) << range;
      }
    }
    std::string many = "bytes=0-1";
    while (many.size() < 8000) many += ",0-1";
    EXPECT_TRUE(http_get(url, {"--header", "Range: " + many}).starts_with(whole.substr(0, 4)));
    for (const std::string range : {"bytes=9-1", "bytes=99999999999999999999-", "pages=1"}) {
      EXPECT_EQ(http_get(url, {"--header", "Range: " + range}), "416\n") << range;
    }
    EXPECT_TRUE(http_get(url, {"--head"}).starts_with(whole.substr(0, 4)));
    for (const std::string method : {"POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE"}) {
      EXPECT_EQ(http_get(url, {"--request", method}), "405\n") << method;
    }
    EXPECT_EQ(http_get(url, {"--request", "BREW"}), "400\n");
    EXPECT_EQ(http_get(url + "?" + std::string(9000, 'x')), "414\n");
    // The rest of these is never read, so the connection may break before the answer arrives.
    for (const Words& options : {Words{"--header", "X: " + std::string(60'000, 'x')},
                                 Words{"--upload-file", "/dev/zero", "--header", "Transfer-Encoding: chunked",
                                       "--max-time", "60"}}) {
      EXPECT_FALSE(http_get(url, options).starts_with("2"));
    }
  }
  EXPECT_EQ(http_get(service.url + "healthz"), "200\nok\n");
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


#include <fmt/core.h>

#include <csignal>
#include <sstream>

#include "base/text.h"
#include "bson/print.h"
#include "support/serving.h"

// What `viewtide run` shows to programs: its routes, its metrics and its log. page_test.cc has its pages.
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

TEST_F(Watched, StatusAsJsonIsThatOfTheCommand) {
  const auto fetch = [&] { return bson::from_json(http_get(service.url + "status.json").substr(4)).value(); };
  const std::vector<bson::Owned> printed = harness::json_lines(view.project.must_run({"status", "--json"}));
  bson::Owned served;
  poll_until("each record has been read",
             [&] { return (served = fetch())["views"]["2"]["strategy"].is_truthy(); });
  EXPECT_TRUE(served["current"].is_truthy());
  ASSERT_EQ(served["views"].count(), printed.size());
  for (const auto& [index, shown] : served["views"]) {
    const bson::Value expected = printed.at(std::stoul(std::string(index)));
    EXPECT_EQ(shown.count(), expected.count());
    for (const auto& [name, value] : expected) EXPECT_TRUE(shown[name].present()) << name;
    for (const char* name : {"view", "strategy", "quarantine"}) {
      EXPECT_EQ(shown[name], expected[name]) << name;
    }
  }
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
  for (const std::string route : {"", "view", "page.css", "page.js", "chart.js", "status.json", "wait",
                                  "metrics", "healthz", "readyz", "nowhere"}) {
    SCOPED_TRACE(route);
    const std::string url = service.url + route;
    const std::string whole = http_get(url);
    for (const std::string& range : Words{"bytes=0-999", "bytes=0-99999999", "bytes=99999999-",
                                          "bytes=-99999999", "bytes=1-2,0-9999999,-5", "bytes=-"}) {
      const std::string answer = http_get(url, {"--header", "Range: " + range});
      if (range == "bytes=-" && answer == "416\n") continue;  // it is malformed, as later libraries notice
      // These change from one moment to the next.
      if (one_of(route, {"", "view", "metrics", "status.json"})) {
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

std::string wait_at(const Service& service, const std::string& query) {
  return http_get(service.url + "wait?" + query);
}

// One curl makes them all, and gives each status on a line of its errors.
std::unique_ptr<harness::Process> start_waits(const Service& service, const std::string& query, int count) {
  return std::make_unique<harness::Process>(
      Words{"curl", "--no-progress-meter", "--noproxy", "*", "--parallel", "--parallel-immediate",
            "--parallel-max", "300", "--write-out", "%{stderr}%{http_code}\n",
            fmt::format("{}wait?{}&n=[1-{}]", service.url, query, count)});
}

int64_t count_of(const std::string& text, const std::string& part) {
  int64_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

TEST(WaitRoute, AnApplicationReadsItsOwnWriteThroughAnyWorker) {
  Scenario view;
  view.define(kSums,
              "[views.top]\nsource = 'v'\npipeline = \"[{ $group: { _id: 0, all: { $sum: '$sum' } } }]\"");
  view.insert("[{ _id: 0, k: 0, n: 0 }]");
  const harness::Project other;
  other.configure(view.toml());
  const std::array services{view.project.serve(), other.serve()};

  for (int n = 1; n <= 30; ++n) {
    view.update("{ _id: 0 }", "{ $inc: { n: 1 } }");
    ASSERT_TRUE(
        contains(wait_at(services.at(n % 2), "view=top&timeout=60s"), "200\n{\"view\": \"top\", \"as_of\""));
    ASSERT_EQ(view.db.find("top").at(0)["all"].as_int64(), n);
  }
}

TEST(WaitRoute, SaysWhatIsWrong) {
  Scenario view;
  view.define(kSums, "[views.top]\nsource = 'v'\npipeline = '[]'");
  view.insert_numbered(0, 3);
  const Service service = view.project.serve();
  EXPECT_TRUE(wait_at(service, "view=top&timeout=1m").starts_with("200"));

  for (const std::string query :
       {"", "view=v&view=top", "view=v&timeout=5", "view=v&timeout=-1s", "view=v&timeout=1h"}) {
    EXPECT_TRUE(wait_at(service, query).starts_with("400\n{")) << query;
  }
  for (const std::string name : {"", "w", "%FF", "%00", "%22%3C"}) {
    const std::string answer = wait_at(service, "view=" + name);
    EXPECT_TRUE(answer.starts_with("404") && bson::from_json(answer.substr(4))) << answer;
  }

  view.project.must_run({"pause", "v"});
  poll_until("it has paused", [&] { return service.has_logged("v: paused"); });
  view.remove("{ _id: 1 }");
  poll_until("it names the view that is behind", [&] {
    const std::string answer = wait_at(service, "view=top&timeout=300ms");
    EXPECT_TRUE(answer.starts_with("504")) << answer;
    return contains(answer, "waiting for `v`, which is paused");
  });
}

TEST(WaitRoute, IsBoundedAndStarvesNoOtherRoute) {
  Scenario view;
  view.define(kSums);
  view.insert_numbered(0, 3);
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));
  view.project.must_run({"pause", "v"});
  poll_until("it has paused", [&] { return service.has_logged("v: paused"); });
  view.remove("{ _id: 1 }");

  const auto waits = start_waits(service, "view=v&timeout=5m", 200);
  poll_until("the rest are turned away",
             [&] { return count_of(waits->errors_so_far(), "503") == 200 - 128; });
  for (const std::string route : {"healthz", "metrics", "status.json", ""}) {
    EXPECT_TRUE(http_get(service.url + route, {"--max-time", "20"}).starts_with("200")) << route;
  }
  const bson::Owned ours =
      js("[{ $currentOp: { allUsers: true, idleConnections: true } }, { $match: { appName: 'viewtide' } }]");
  EXPECT_LE(harness::Database(view.db.client(), "admin").aggregate("", ours).size(), 20);

  view.project.must_run({"resume", "v"});
  EXPECT_EQ(count_of(waits->wait().err, "200"), 128);
  EXPECT_TRUE(view.exact());
}

// The second request is covered by the same refresh as the first, although there is a later write.
TEST(WaitRoute, OneRefreshServesAllThatCameBeforeIt) {
  Scenario view;
  view.define(kSums, "refresh = 'manual'");
  view.insert_numbered(0, 100);
  view.refresh();
  const Service service = view.project.serve();
  const SteadyWrites writes(view);
  const auto await_timeout = [&] { return wait_at(service, "view=v&timeout=1s").starts_with("504"); };
  poll_until("there is a write", await_timeout);

  const auto first = start_waits(service, "view=v&timeout=1m", 1);
  EXPECT_TRUE(await_timeout());
  const auto second = start_waits(service, "view=v&timeout=1m", 1);
  EXPECT_TRUE(await_timeout() && await_timeout());
  view.project.must_run({"refresh"});
  EXPECT_EQ(first->wait().err + second->wait().err, "200\n200\n");
}

TEST(WaitRoute, EndsInTimeWhileMongoDbHangs) {
  Cluster cluster(test_server());
  Scenario view(cluster);
  view.define(kSums);
  view.insert_numbered(0, 3);
  const Service service = view.project.serve();
  ASSERT_TRUE(catches_up(view));

  cluster.member(0).process().signal(SIGSTOP);
  EXPECT_TRUE(http_get(service.url + "wait?view=v&timeout=200ms", {"--max-time", "8"}).starts_with("504"));
  poll_until("the figures are called old",
             [&] { return contains(http_get(service.url + "status.json"), R"("current": false)"); });
  const auto waiting = start_waits(service, "view=v&timeout=2m", 1);
  cluster.member(0).process().signal(SIGCONT);
  EXPECT_EQ(waiting->wait().err, "200\n");
}

}  // namespace
}  // namespace viewtide::test

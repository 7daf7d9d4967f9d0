// The status pages, in a real browser.

#include <fmt/core.h>

#include <csignal>

#include "harness/tenants.h"
#include "support/browser.h"
#include "support/serving.h"

namespace viewtide::test {
namespace {

constexpr const char* kHostileName = R"(<img src=x onerror="document.title='owned'"> & #?+%)";

void expect_fits_the_screen(const Browser& browser) {
  EXPECT_EQ(browser.evaluate("document.documentElement.scrollWidth").as_int64(), 375);
}

// Forty sound views and eight tenants, and among them one that fails, one that reads that one, and one with a
// document in quarantine.
class OnCall : public testing::Test {
 protected:
  OnCall() {
    const std::string converting =
        "source = 'src'\npipeline = \"[{ $project: { x: { $toInt: '$text' } } }]\"\n";
    std::string tables = "feed = '1d'\n[views.partial]\non_error = 'quarantine'\n" + converting +
                         "[views.prices]\nmax_lag = '8s'\n" + converting +
                         "[views.price_report]\nsource = 'prices'\npipeline = '[]'\n" +
                         R"([views."<img src=x onerror=\"document.title='owned'\"> & #?+%"])" +
                         "\ntarget = 'marked'\nsource = 'v'\npipeline = '[]'\n";
    for (int i = 0; i < 38; ++i) {
      tables += fmt::format("[views.report_{:02}]\nsource = 'v'\npipeline = '[]'\n", i);
    }
    for (int tenant = 0; tenant < 8; ++tenant) tenants.change(tenant);
    view.define(kSums, tables + tenants.tables());
    view.insert_numbered(0, 20);
    service = view.project.serve();
    view.project.must_run({"wait", "--timeout", "2m"});

    view.db.insert("src", js(R"([{ _id: 'odd', text: "<script>document.title='owned'</script>" }])"));
    poll_until("`prices` is late for good", [&] {
      const bson::Owned status =
          harness::json_lines(view.project.must_run({"status", "prices", "--json"})).at(0);
      return status["error"].is_truthy() && status["lag_seconds"].as_double() > 9;
    });
    browser.open(service.url);
    browser.await_text("#filter", "failed 1\nstale 1\nincomplete 1\nfresh 48");
  }

  Scenario view;
  harness::Tenants tenants{replica_set().client(), "shop_", 1};
  Service service;
  Browser browser;
};

TEST_F(OnCall, TroubleComesFirstAndAViewIsFoundByKeyboard) {
  const std::string trouble = browser.text_of("section");
  EXPECT_TRUE(trouble.starts_with("Need attention\nprices\nfailed")) << trouble;
  EXPECT_TRUE(contains(trouble, "It reads prices, which is failed."));
  EXPECT_TRUE(contains(trouble, "<script>document.title='owned'</script>"));
  EXPECT_TRUE(contains(browser.text_of("#others"), kHostileName));
  EXPECT_TRUE(contains(browser.text_of("#others"), "v0 in 8 tenants"));
  EXPECT_FALSE(contains(browser.text_of("#others"), "v0@shop_3"));
  EXPECT_EQ(browser.evaluate("document.title").as_string(), "Viewtide");
  EXPECT_EQ(browser.evaluate("document.images.length").as_int64(), 0);
  browser.save_screenshot("overview");

  browser.press("/PRICE");
  browser.await_text("#filter", "all 2");
  EXPECT_EQ(browser.text_of("#others"), "");
  browser.press(fmt::format("{}{}", Browser::kTab, Browser::kRight));
  poll_until("only what has failed is left",
             [&] { return !contains(browser.text_of("main"), "price_report"); });
  EXPECT_EQ(browser.evaluate("location.search").as_string(), "?q=PRICE&state=failed");

  browser.press(fmt::format("{}{}", Browser::kTab, Browser::kEnter));
  browser.await_text("h1", "prices");
  EXPECT_TRUE(contains(browser.text_of("#error"), "_id 'odd'"));
  EXPECT_TRUE(contains(browser.text_of("#feeds"), "price_report stale"));
  EXPECT_TRUE(contains(browser.text_of("#reads"), view.db.name() + ".src"));
  browser.await_text("#history", "build, 20 documents read");
  browser.save_screenshot("failed_view");

  browser.open(service.url + "?q=shop_3");
  EXPECT_TRUE(contains(browser.text_of("#others"), "v0@shop_3"));
  browser.open(service.url + "?q=%22%3E%3Cimg%20src%3Dy%3E&state=%22%3E%3Cimg%3E");
  EXPECT_EQ(browser.text_of("#nothing"), "No view matches.");
  EXPECT_EQ(browser.evaluate("document.images.length").as_int64(), 0);

  browser.emulate(Browser::Device::dark_phone);
  browser.open(service.url);
  expect_fits_the_screen(browser);
  EXPECT_EQ(browser.evaluate("getComputedStyle(document.body).backgroundColor").as_string(),
            "rgb(18, 23, 29)");
  browser.save_screenshot("overview_on_a_phone");
  browser.open(service.url + "view?name=partial");
  EXPECT_TRUE(contains(browser.text_of("#quarantine"), "<script>document.title='owned'</script>"));
  expect_fits_the_screen(browser);
  browser.save_screenshot("view_on_a_phone");
}

TEST_F(OnCall, AViewsPageHasWhatTheCommandLineKnows) {
  view.project.must_run({"rebuild", "v"});
  browser.evaluate("document.querySelector('#others a').click()");
  browser.await_text("h1", kHostileName);
  EXPECT_EQ(browser.evaluate("document.images.length").as_int64(), 0);

  browser.evaluate("document.querySelector('#reads a').click()");
  browser.await_text("#pipeline", "{ $group: { _id: '$k', sum: { $sum: '$n' } } }");
  browser.await_text("#strategy", "It last rescanned at");
  EXPECT_TRUE(contains(browser.text_of("#strategy"), "delta, because every stage can be maintained"));
  EXPECT_TRUE(contains(browser.text_of("#strategy"), "because a rebuild was asked for"));
  browser.await_text("#history", "rescan, 21 documents read");
  EXPECT_GT(
      browser.evaluate("Chart.getChart(document.querySelector('canvas')).data.labels.length").as_int64(), 1);
  EXPECT_TRUE(browser
                  .evaluate("performance.getEntriesByType('resource').every(({ name }) => "
                            "name.startsWith(location.origin))")
                  .is_truthy());
  browser.save_screenshot("view");

  EXPECT_TRUE(contains(http_get(service.url + "view?name=%3Cb%3E"), "404\n"));
  EXPECT_TRUE(contains(http_get(service.url + "view?name=%3Cb%3E"), "&lt;b&gt;"));
}

TEST_F(OnCall, AnUpdateKeepsTheReadersPlace) {
  browser.evaluate(R"((() => {
    const link = (name) => [...document.links].find((one) => one.textContent === name);
    document.querySelector('summary').click();
    link('report_30').scrollIntoView({ block: 'center' });
    link('report_31').focus({ preventScroll: true });
    getSelection().setBaseAndExtent(link('report_29').firstChild, 2, link('report_29').firstChild, 9);
    window.topOf = () => link('report_30').getBoundingClientRect().top;
  })())");
  const double top = browser.evaluate("topOf()").as_double();

  // Rows above leave and come, and the two that the reader holds move.
  view.remove("{ _id: 'odd' }");
  view.project.must_run({"pause", "report_29", "report_31"});
  browser.await_text("header", "2 of 51 views need attention");
  browser.await_text("#filter", "paused 2");

  EXPECT_NEAR(browser.evaluate("topOf()").as_double(), top, 45);
  EXPECT_EQ(browser.evaluate("document.activeElement.textContent").as_string(), "report_31");
  EXPECT_EQ(browser.evaluate("getSelection().toString()").as_string(), "port_29");
  EXPECT_TRUE(contains(browser.text_of("#others"), "v0@shop_3"));
}

TEST(Page, SaysWhoDoesNotAnswerAndHowOldItsFiguresAre) {
  Cluster cluster(test_server());
  Scenario view(cluster);
  view.define(kSums);
  view.insert_numbered(0, 20);
  Service service = view.project.serve();
  const Browser browser;
  browser.open(service.url);
  const auto badge_prefix = [&] {
    return std::string(
        browser.evaluate("getComputedStyle(document.querySelector('.badge'), '::before').content")
            .as_string());
  };
  const auto await_all_well = [&] {
    browser.await_text("header", "1 of 1 view fresh");
    poll_until("no warning is left",
               [&] { return browser.text_of("#mongodb") + browser.text_of("#offline") == ""; });
    EXPECT_EQ(badge_prefix(), "none");
  };
  const auto await_warning = [&](const std::string& banner, const std::string& text) {
    browser.await_text(banner, text);
    EXPECT_TRUE(contains(browser.text_of(banner), "These figures are "));
    EXPECT_EQ(badge_prefix(), "\"was \"");
    EXPECT_FALSE(contains(browser.text_of("header"), "fresh"));
  };
  await_all_well();

  cluster.member(0).process().signal(SIGSTOP);
  await_warning("#mongodb", "MongoDB does not answer");
  browser.save_screenshot("mongodb_hangs");
  cluster.member(0).process().signal(SIGCONT);
  await_all_well();

  service.process->signal(SIGSTOP);
  await_warning("#offline", "The Viewtide service does not answer in time");
  service.process->signal(SIGCONT);
  await_all_well();

  cluster.member(0).process().signal(SIGKILL);
  await_warning("#mongodb", "The last request failed");
  service.process.reset();
  await_warning("#offline", "The Viewtide service is down");
  browser.save_screenshot("service_is_down");
  cluster.member(0).restart();
}

TEST(Page, WithAThousandViewsAnUpdateTouchesOnlyWhatHasChanged) {
  Scenario view;
  std::string tables;
  for (int i = 1; i < 1000; ++i) {
    tables += fmt::format("[views.m{}]\nsource = 'src'\npipeline = '[]'\nrefresh = 'manual'\n", i);
  }
  view.define(kSums, tables);
  view.insert_numbered(0, 20);
  const Service service = view.project.serve();
  const Browser browser;
  browser.open(service.url);
  browser.await_text("#filter", "new 999");
  browser.await_text("#filter", "fresh 1");

  browser.evaluate(
      R"((window.moved = 0, new MutationObserver((all) => all.forEach((one) => (moved += one.addedNodes.length)))
      .observe(document.body, { subtree: true, childList: true })))");
  view.project.must_run({"pause", "m1"});
  browser.await_text("#attention", "m1");
  browser.await_update();
  EXPECT_LT(browser.evaluate("moved").as_int64(), 20);
  EXPECT_EQ(browser.evaluate("document.querySelectorAll('.row').length").as_int64(), 1000);
}

}  // namespace
}  // namespace viewtide::test

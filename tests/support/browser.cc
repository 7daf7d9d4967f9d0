#include "support/browser.h"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <regex>

#include "base/error.h"
#include "base/text.h"
#include "bson/print.h"

namespace viewtide::test {

using bson::doc;

Browser::Browser() : driver_({"sh", "-c", "exec chromedriver --port=0 >&2"}) {
  harness::poll_until("the browser's driver listens", [&] {
    const std::string log = driver_.errors_so_far();
    std::smatch port;
    if (!std::regex_search(log, port, std::regex(R"(successfully on port (\d+)\.)"))) return false;
    url_ = "http://127.0.0.1:" + port[1].str() + "/session";
    return true;
  });

  // Over a pipe, the browser ends with its driver.
  harness::Words flags{"--headless",
                       "--disable-gpu",
                       "--disable-quic",
                       "--disable-dev-shm-usage",
                       "--no-first-run",
                       "--no-proxy-server",
                       "--disable-background-networking",
                       "--disable-component-update",
                       "--disable-sync",
                       "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                       "--remote-debugging-pipe",
                       "--user-data-dir=" + profile_.path()};
  if (geteuid() == 0) flags.emplace_back("--no-sandbox");
  const bson::Owned wanted = doc("goog:chromeOptions", doc("args", bson::array_of(flags)));
  url_ +=
      "/" + std::string(send("", doc("capabilities", doc("alwaysMatch", wanted)))["sessionId"].as_string());
  emulate(Device::desktop);
}

Browser::~Browser() { EXPECT_NO_THROW(send("", doc(), "DELETE")); }

bson::Owned Browser::send(const std::string& path, bson::Value body, const std::string& method) const {
  const harness::Exited exited =
      harness::Process({"curl", "--silent", "--show-error", "--noproxy", "*", "--max-time", "120",
                        "--request", method, "--data-raw", bson::to_json(body), url_ + path})
          .wait();
  const bson::Owned reply = bson::from_json(exited.out).value_or(bson::Owned());
  if (!reply.present() || reply["value"]["error"].present()) {
    throw Error("the browser has failed: " + exited.err + shortened(exited.out, 1000));
  }
  return reply["value"];
}

void Browser::open(const std::string& url) const { send("/url", doc("url", url)); }

bson::Owned Browser::evaluate(const std::string& expression) const {
  return send("/execute/sync", doc({{"script", "return " + expression}, {"args", bson::array()}}));
}

std::string Browser::text_of(const std::string& selector) const {
  return std::string(
      evaluate(
          fmt::format(
              "[document.querySelector(`{}`)].find((found) => found?.checkVisibility())?.innerText ?? ''",
              selector))
          .as_string());
}

void Browser::await_text(const std::string& selector, const std::string& part) const {
  try {
    harness::poll_until(selector + " shows " + part,
                        [&] { return text_of(selector).find(part) != std::string::npos; });
  } catch (const Error& error) {
    throw Error(fmt::format("{}. The page has:\n{}", error.what(), shortened(text_of("body"), 3000)));
  }
}

void Browser::await_update() const {
  const auto loaded_at = [&] { return evaluate("loadedAt").as_double(); };
  harness::poll_until("the page has been updated",
                      [&, before = loaded_at()] { return loaded_at() > before; });
}

void Browser::press(std::string_view keys) const {
  bson::ArrayBuilder actions;
  while (!keys.empty()) {
    size_t length = 1;
    while (length < keys.size() && continues_character(keys[length])) ++length;
    for (const char* type : {"keyDown", "keyUp"}) {
      actions.add(doc({{"type", type}, {"value", keys.substr(0, length)}}));
    }
    keys.remove_prefix(length);
  }
  send("/actions",
       doc("actions",
           bson::array({doc({{"type", "key"}, {"id", "keyboard"}, {"actions", actions.finish()}})})));
}

void Browser::emulate(Device device) const {
  const bool is_phone = device == Device::dark_phone;
  const auto set = [&](std::string_view what, bson::Value to) {
    send("/goog/cdp/execute", doc({{"cmd", fmt::format("Emulation.set{}", what)}, {"params", to}}));
  };
  set("DeviceMetricsOverride", doc({{"width", is_phone ? 375 : 1120},
                                    {"height", is_phone ? 812 : 900},
                                    {"deviceScaleFactor", 1},
                                    {"mobile", is_phone}}));
  set("EmulatedMedia",
      doc("features",
          bson::array({doc({{"name", "prefers-color-scheme"}, {"value", is_phone ? "dark" : "light"}})})));
}

void Browser::save_screenshot(const std::string& name) const {
  const std::string encoded = profile_.path() + "/screenshot";
  harness::write_file(encoded, send("/screenshot", doc(), "GET").as_string());
  std::filesystem::create_directories("screenshots");
  harness::write_file("screenshots/" + name + ".png",
                      harness::Process({"base64", "--decode", encoded}).wait().out);
}

}  // namespace viewtide::test

#pragma once

#include "bson/builder.h"
#include "harness/process.h"

namespace viewtide::test {

// Headless Chromium, which can reach nothing but 127.0.0.1. Calls throw if its driver reports an error.
class Browser {
 public:
  // WebDriver's codes for keys.
  static constexpr std::string_view kTab = "\uE004";
  static constexpr std::string_view kEnter = "\uE007";
  static constexpr std::string_view kRight = "\uE014";

  Browser();
  ~Browser();
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;

  void open(const std::string& url) const;
  bson::Owned evaluate(const std::string& expression) const;
  // What a reader sees in the first element that matches; empty if there is none.
  std::string text_of(const std::string& selector) const;
  void await_text(const std::string& selector, const std::string& part) const;
  // Returns once the page has fetched itself again, and shown that.
  void await_update() const;

  // Each character is a key, and goes to whatever has the focus.
  void press(std::string_view keys) const;

  enum class Device { desktop, dark_phone };
  void emulate(Device device) const;

  // Into the folder `screenshots` of the working directory, for a person to look at.
  void save_screenshot(const std::string& name) const;

 private:
  bson::Owned send(const std::string& path, bson::Value body, const std::string& method = "POST") const;

  state::ScratchDirectory profile_;
  harness::Process driver_;
  std::string url_;
};

}  // namespace viewtide::test

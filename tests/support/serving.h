#pragma once

#include <thread>

#include "support/scenario.h"

// For tests of `viewtide run`.
namespace viewtide::test {

using harness::poll_until;
using harness::Service;

// Runs `viewtide wait`, and compares the target with the server's own result.
testing::AssertionResult catches_up(const Scenario& view);
void await_state(const Scenario& view, std::string_view state);
// Oldest first.
std::vector<bson::Owned> history_of(const Scenario& view);

// The body, after a first line with the status code.
std::string http_get(const std::string& url, const Words& options = {});
// The value of a series in /metrics, or -1 if it is not there.
double metric(const Service& service, const std::string& series);

// Changes the documents that insert_numbered(0, 100) has made, as fast as it can, for as long as it lives.
class SteadyWrites {
 public:
  explicit SteadyWrites(const Scenario& view);

 private:
  std::jthread thread_;
};

}  // namespace viewtide::test

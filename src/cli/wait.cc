#include "admin/wait.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "admin/status.h"
#include "cli/commands.h"

namespace viewtide::cli {
namespace {

// Waits for each view once, after the views that it reads, all within one deadline.
class Waiter {
 public:
  Waiter(Invocation& invocation, Duration timeout) : invocation_(invocation), timeout_(timeout) {}

  const control::Record& wait_for(const config::View& view) {
    if (const auto known = covered_.find(view.name); known != covered_.end()) return known->second;
    for (const std::string& upstream : view.upstream_views) {
      wait_for(*std::ranges::find(invocation_.config().views, upstream, &config::View::name));
    }
    if (const auto record = admin::wait_for_view(invocation_.connections(), invocation_.config(), view,
                                                 timeout_ - watch_.elapsed())) {
      return covered_[view.name] = *record;
    }
    const admin::Status status = admin::read_status(invocation_.connections(), view);
    throw Error(
        fmt::format("timed out after {} waiting for `{}`, which is {}{}. {}", format_duration(timeout_),
                    view.name, status.state, status.error.empty() ? "" : ": " + status.error,
                    status.holder ? "See `viewtide status`, or give a longer --timeout"
                                  : "No worker holds it; start `viewtide run`, or run `viewtide refresh`"));
  }

 private:
  Invocation& invocation_;
  Duration timeout_;
  Stopwatch watch_;
  std::map<std::string, control::Record> covered_;
};

}  // namespace

Exit run_wait(Invocation& invocation) {
  const auto timeout = parse_duration(invocation.arguments().timeout);
  if (!timeout) throw UsageError("--timeout must be a duration, such as 30s or 5m");
  Waiter waiter(invocation, *timeout);
  return invocation.for_each_view([&](const config::View& view) {
    const control::Record& record = waiter.wait_for(view);
    const int64_t quarantined = std::ssize(record.quarantine);
    invocation.report(
        view.name, admin::describe_coverage(record),
        fmt::format("{}: up to date{}", view.name,
                    quarantined > 0 ? fmt::format(", but for {} in quarantine", quarantined) : ""));
    return quarantined > 0 ? Exit::quarantined : Exit::done;
  });
}

}  // namespace viewtide::cli

#include "refresh/wait.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "cli/commands.h"
#include "refresh/status.h"

namespace viewtide::cli {
namespace {

// Waits for each view once, after the views that it reads, all within one deadline.
class Waiter {
 public:
  Waiter(Invocation& invocation, Duration timeout) : invocation_(invocation), timeout_(timeout) {}

  Date wait_for(const config::View& view) {
    if (const auto known = covered_.find(view.name); known != covered_.end()) return known->second;
    for (const std::string& upstream : view.upstream_views) {
      wait_for(*std::ranges::find(invocation_.config().views, upstream, &config::View::name));
    }
    if (const auto as_of =
            refresh::wait_for_view(invocation_.connections(), view, timeout_ - watch_.elapsed())) {
      return covered_[view.name] = *as_of;
    }
    const refresh::Status status = refresh::read_status(invocation_.connections(), view);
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
  std::map<std::string, Date> covered_;
};

}  // namespace

Exit run_wait(Invocation& invocation) {
  const auto timeout = parse_duration(invocation.arguments().timeout);
  if (!timeout) throw UsageError("--timeout must be a duration, such as 30s or 5m");
  Waiter waiter(invocation, *timeout);
  return invocation.for_each_view([&](const config::View& view) {
    const std::string as_of = format_date(waiter.wait_for(view));
    invocation.report(view.name, bson::doc("as_of", as_of), fmt::format("{}: up to date", view.name));
    return Exit::done;
  });
}

}  // namespace viewtide::cli

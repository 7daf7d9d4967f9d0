#include <fmt/format.h>

#include <thread>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "cli/commands.h"
#include "control/feed.h"
#include "refresh/retry.h"

namespace viewtide::cli {
namespace {

void print_entry(const Invocation& invocation, const std::string& view, const control::FeedEntry& entry) {
  if (invocation.arguments().json) {
    return invocation.report(view,
                             bson::doc({{"id", entry.id},
                                        {"op", entry.op()},
                                        {"key", entry.key},
                                        {"before", entry.before},
                                        {"after", entry.after},
                                        {"as_of", format_date(entry.as_of)}}),
                             "");
  }
  std::vector<std::string> rows;
  for (const bson::Owned* row : {&entry.before, &entry.after}) {
    if (!row->is_nullish()) rows.push_back(bson::to_text(*row));
  }
  invocation.report(view, {}, fmt::format("{} {} {} {}", entry.id, view, entry.op(), join(rows, " -> ")));
}

}  // namespace

Exit run_tail(Invocation& invocation) {
  invocation.require_names("tail");
  const Arguments& arguments = invocation.arguments();
  std::vector<std::string> names;
  std::map<std::string, control::FeedReader> readers;
  Exit exit = invocation.for_each_view([&](const config::View& view) {
    if (!view.feed) {
      throw UsageError(fmt::format(R"({}: this view has no feed; add feed = "7d" to it, and refresh it)",
                                   view.defined_at));
    }
    names.push_back(view.name);
    readers.try_emplace(view.name, control::RecordId::of(view), arguments.after);
    return Exit::done;
  });
  if (arguments.after && names.size() > 1) {
    throw UsageError(
        "each view has ids of its own, so --after takes one view; name a tenant's as VIEW@DATABASE");
  }

  // Many views together are asked no more often than five.
  const Duration pause = std::max(Duration(100), Duration(20) * std::ssize(names));
  for (; exit == Exit::done; std::this_thread::sleep_for(pause)) {
    exit = invocation.for_each_name(names, [&](const std::string& name) {
      refresh::with_retries(invocation.connections(), name, [&] {
        readers.at(name).read(invocation.connections().target(),
                              [&](const control::FeedEntry& entry) { print_entry(invocation, name, entry); });
      });
      return Exit::done;
    });
    if (!arguments.follow) break;
  }
  return exit;
}

}  // namespace viewtide::cli

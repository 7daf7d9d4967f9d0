#include "refresh/status.h"

#include <fmt/core.h>

#include "bson/builder.h"
#include "cli/commands.h"

namespace viewtide::cli {
namespace {

std::string duration_cell(std::optional<Duration> duration) {
  if (!duration) return "-";
  return *duration < Duration::zero() ? "none" : format_duration(*duration);
}

}  // namespace

Exit run_status(Invocation& invocation) {
  std::vector<std::vector<std::string>> table{
      {"VIEW", "STATE", "STRATEGY", "AS OF", "LAG", "OPLOG HEADROOM", "HOLDER"}};
  std::string notes;
  const Exit exit = invocation.for_each_view([&](const config::View& view) {
    const refresh::Status status = refresh::read_status(invocation.connections(), view);
    const std::string as_of = status.as_of ? format_date(*status.as_of) : "";
    invocation.report(view.name,
                      bson::doc({{"state", status.state},
                                 {"strategy", text_or_null(status.strategy)},
                                 {"as_of", text_or_null(as_of)},
                                 {"lag_seconds", seconds_or_null(status.lag)},
                                 {"oplog_headroom_seconds", seconds_or_null(status.oplog_headroom)},
                                 {"checkpoint", status.checkpoint.present() ? status.checkpoint : nullptr},
                                 {"holder", text_or_null(status.holder.value_or(""))},
                                 {"quarantined", 0},
                                 {"error", text_or_null(status.error)}}),
                      "");
    table.push_back({view.name, status.state, status.strategy.empty() ? "-" : status.strategy,
                     as_of.empty() ? "-" : as_of, duration_cell(status.lag),
                     duration_cell(status.oplog_headroom), status.holder.value_or("-")});
    if (!status.error.empty()) notes += fmt::format("\n{}: {}\n", view.name, status.error);
    return Exit::done;
  });
  if (!invocation.arguments().json && table.size() > 1) fmt::print("{}{}", tabulate(table), notes);
  return exit;
}

}  // namespace viewtide::cli

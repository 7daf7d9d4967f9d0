#include "control/history.h"

#include <fmt/core.h>

#include "bson/builder.h"
#include "bson/print.h"
#include "cli/commands.h"

namespace viewtide::cli {
namespace {

std::string position_cell(bson::Value position) {
  const bson::Value shown = position["time"].present() ? position["time"] : position["mark"];
  if (shown.is(bson::Type::date)) return format_date(shown.as_date());
  if (shown.is(bson::Type::timestamp)) {
    return format_date(Date(std::chrono::seconds(shown.as_timestamp().seconds)));
  }
  return shown.present() ? bson::to_brief_text(shown) : "-";
}

std::vector<std::string> cells_of(bson::Value entry) {
  const auto number = [&](std::string_view field) { return std::to_string(entry[field].as_int64()); };
  const bool failed = entry["error"].is(bson::Type::string);
  return {std::string(entry["as_of"].as_string()),
          failed ? "failed" : std::string(entry["mode"].as_string()),
          position_cell(entry["slice"]["from"]),
          position_cell(entry["slice"]["to"]),
          number("changes"),
          number("rows_written"),
          number("rows_deleted"),
          fmt::format("{:.2f}", entry["seconds"].as_double()),
          failed ? std::string(entry["error"].as_string()) : control::Outcome::from_bson(entry).note()};
}

}  // namespace

Exit run_history(Invocation& invocation) {
  return invocation.for_each_view([&](const config::View& view) {
    const auto entries = control::read_history(invocation.connections().target(), control::RecordId::of(view),
                                               invocation.arguments().limit);
    std::vector<std::vector<std::string>> table{
        {"AS OF", "MODE", "SLICE FROM", "TO", "CHANGES", "WRITTEN", "DELETED", "SECONDS", "NOTE"}};
    for (const bson::Owned& entry : entries) table.push_back(cells_of(entry));
    invocation.report(
        view.name, bson::doc("refreshes", bson::array_of(entries)),
        entries.empty() ? view.name + ": no refresh yet" : fmt::format("{}\n{}", view.name, tabulate(table)));
    return Exit::done;
  });
}

}  // namespace viewtide::cli

#include "admin/status.h"

#include <fmt/core.h>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "cli/commands.h"

namespace viewtide::cli {
namespace {

std::string duration_cell(std::optional<Duration> duration) {
  if (!duration) return "-";
  return *duration < Duration::zero() ? "none" : format_duration(*duration);
}

std::string describe_deletes(const config::Watermark& watermark, const admin::Status& status) {
  const std::string_view subject = watermark.tombstones ? "a hard delete with no tombstone" : "a hard delete";
  if (!watermark.sweep) return fmt::format("{} goes unseen until `verify --repair`", subject);
  if (*watermark.sweep == Duration::zero()) return fmt::format("{} is seen by the next refresh", subject);
  return fmt::format("{} can go unseen for {}, until the next sweep{}", subject,
                     format_duration(*watermark.sweep),
                     status.swept_at ? "; the last was at " + format_date(*status.swept_at) : "");
}

std::string notes_on(const config::View& view, const admin::Status& status) {
  std::string notes;
  const auto note = [&](std::string_view text) { notes += fmt::format("  {}\n", text); };
  if (!status.error.empty()) note(status.error);
  for (const control::Rejection& rejection : status.quarantine) {
    note("in quarantine: " + rejection.describe());
  }
  if (status.is_by_watermark(view)) note(describe_deletes(*view.watermark, status));
  for (const auto& [kind, count] : status.odd_stamps) {
    if (count.as_int64() > 0) {
      note(fmt::format("{} with an odd stamp: {}", counted(count.as_int64(), "document"), kind));
    }
  }
  if (status.late_changes > 0) {
    note(fmt::format("{} to frozen buckets; `backfill --thaw` applies them",
                     counted(status.late_changes, "late change")));
  }
  if (status.backfill_next.present()) {
    note(fmt::format("a backfill stopped at {}; run it again to go on", bson::to_text(status.backfill_next)));
  }
  return notes.empty() ? "" : fmt::format("\n{}\n{}", view.name, notes);
}

}  // namespace

Exit run_status(Invocation& invocation) {
  std::vector<std::vector<std::string>> table{
      {"VIEW", "STATE", "STRATEGY", "AS OF", "LAG", "MAX LAG", "OPLOG HEADROOM", "HOLDER"}};
  std::string notes;
  const Exit exit = invocation.for_each_view([&](const config::View& view) {
    const admin::Status status = admin::read_status(invocation.connections(), view);
    const std::string as_of = status.as_of ? format_date(*status.as_of) : "";
    invocation.report(view.name, status.to_bson(view), "");
    table.push_back({view.name, status.state, status.strategy.empty() ? "-" : status.strategy,
                     as_of.empty() ? "-" : as_of, duration_cell(status.lag), duration_cell(status.max_lag),
                     duration_cell(status.oplog_headroom), status.holder.value_or("-")});
    notes += notes_on(view, status);
    return Exit::done;
  });
  if (!invocation.arguments().json && table.size() > 1) fmt::print("{}{}", tabulate(table), notes);
  return exit;
}

}  // namespace viewtide::cli

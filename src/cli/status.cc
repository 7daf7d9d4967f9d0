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

bool by_watermark(const config::View& view, const admin::Status& status) {
  return view.watermark && status.strategy != "full";
}

// Beyond the lag. Nothing for no limit.
std::optional<Duration> hard_delete_delay(const config::View& view, const admin::Status& status) {
  return by_watermark(view, status) ? view.watermark->sweep : Duration::zero();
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
  if (by_watermark(view, status)) note(describe_deletes(*view.watermark, status));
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

bson::Owned quarantine_of(const admin::Status& status) {
  bson::ArrayBuilder entries;
  for (const control::Rejection& rejection : status.quarantine) entries.add(rejection.to_bson());
  return entries.finish();
}

}  // namespace

Exit run_status(Invocation& invocation) {
  std::vector<std::vector<std::string>> table{
      {"VIEW", "STATE", "STRATEGY", "AS OF", "LAG", "MAX LAG", "OPLOG HEADROOM", "HOLDER"}};
  std::string notes;
  const Exit exit = invocation.for_each_view([&](const config::View& view) {
    const admin::Status status = admin::read_status(invocation.connections(), view);
    const std::string as_of = status.as_of ? format_date(*status.as_of) : "";
    invocation.report(
        view.name,
        bson::doc(
            {{"state", status.state},
             {"strategy", text_or_null(status.strategy)},
             {"as_of", text_or_null(as_of)},
             {"lag_seconds", seconds_or_null(status.lag)},
             {"max_lag_seconds", seconds_or_null(status.max_lag)},
             {"oplog_headroom_seconds", seconds_or_null(status.oplog_headroom)},
             {"checkpoint", status.checkpoint.present() ? status.checkpoint : nullptr},
             {"holder", text_or_null(status.holder.value_or(""))},
             {"quarantined", static_cast<int64_t>(status.quarantine.size())},
             {"quarantine", quarantine_of(status)},
             {"hard_delete_unseen_seconds", seconds_or_null(hard_delete_delay(view, status))},
             {"swept_at", text_or_null(status.swept_at ? format_date(*status.swept_at) : "")},
             {"reconciled_at", text_or_null(status.reconciled_at ? format_date(*status.reconciled_at) : "")},
             {"odd_stamps", status.odd_stamps.present() ? status.odd_stamps : nullptr},
             {"late_changes", status.late_changes},
             {"error", text_or_null(status.error)}}),
        "");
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

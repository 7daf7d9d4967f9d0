#include "control/outcome.h"

#include <fmt/core.h>

#include <cmath>

#include "base/text.h"
#include "bson/builder.h"

namespace viewtide::control {

std::string_view name_of(Mode mode) {
  switch (mode) {
    case Mode::build: return "build";
    case Mode::incremental: return "incremental";
    case Mode::rescan: return "rescan";
    case Mode::full: return "full";
    case Mode::idle: break;
  }
  return "idle";
}

void Outcome::absorb(const Outcome& later) {
  Outcome sum = later;
  if (later.mode == Mode::idle) sum.mode = mode;
  if (slice_start.present()) sum.slice_start = slice_start;
  sum.changes += changes;
  sum.documents_read += documents_read;
  sum.rows.written += rows.written;
  sum.rows.deleted += rows.deleted;
  sum.late_changes += late_changes;
  sum.seconds += seconds;
  *this = std::move(sum);
}

std::string Outcome::describe() const {
  std::string text = mode == Mode::idle ? "up to date" : std::string(name_of(mode));
  if (mode == Mode::incremental) text += ", " + counted(changes, "change");
  if (mode != Mode::idle && strategy == config::Strategy::bucket) {
    text += fmt::format(", {} merged, {} deleted", counted(rows.written, "row"), rows.deleted);
  } else if (mode != Mode::idle) {
    text += fmt::format(", {} {}, {} written, {} deleted",
                        counted(documents_read, mode == Mode::full ? "row" : "document"),
                        mode == Mode::full ? "computed" : "read", counted(rows.written, "row"), rows.deleted);
  }
  if (late_changes > 0) {
    text += fmt::format(", {} left as frozen",
                        counted(late_changes, strategy == config::Strategy::bucket ? "bucket" : "row"));
  }
  if (quarantined > 0) text += fmt::format(", {} in quarantine (see `viewtide status`)", quarantined);
  return fmt::format("{} ({:.2f} s)", text, seconds);
}

std::string Outcome::note() const {
  return drift ? fmt::format("reconciled: {} missing, {} extra, {} different", drift->missing, drift->extra,
                             drift->different)
               : reason;
}

Outcome Outcome::from_bson(bson::Value fields) {
  const bson::Value odd = fields["odd_stamps"];
  Outcome outcome{
      .reason = std::string(fields["reason"].as_string()),
      .changes = fields["changes"].as_int64(),
      .documents_read = fields["documents_read"].as_int64(),
      .rows = {fields["rows_written"].as_int64(), fields["rows_deleted"].as_int64()},
      .as_of = parse_date(fields["as_of"].as_string()).value_or(Date()),
      .instant = parse_date(fields["instant"].as_string()),
      .seconds = fields["seconds"].as_double(),
      .quarantined = fields["quarantined"].as_int64(),
      .late_changes = fields["late_changes"].as_int64(),
      .odd_stamps = {odd["missing"].as_int64(), odd["other_type"].as_int64(), odd["future"].as_int64()},
      .slice_start = fields["slice"]["from"],
      .slice_end = fields["slice"]["to"]};
  if (const bson::Value drift = fields["drift"]; drift.present()) {
    outcome.drift = {drift["missing"].as_int64(), drift["extra"].as_int64(), drift["different"].as_int64()};
  }
  for (const auto strategy : {config::Strategy::delta, config::Strategy::bucket}) {
    if (fields["strategy"].as_string() == name_of(strategy)) outcome.strategy = strategy;
  }
  for (const Mode mode : {Mode::build, Mode::incremental, Mode::rescan, Mode::full}) {
    if (fields["mode"].as_string() == name_of(mode)) outcome.mode = mode;
  }
  return outcome;
}

bson::Owned Outcome::to_bson() const {
  const auto or_null = [](const bson::Owned& position) { return position.present() ? position : nullptr; };
  return bson::doc({{"strategy", name_of(strategy)},
                    {"mode", name_of(mode)},
                    {"reason", reason.empty() ? bson::Owned(nullptr) : bson::Owned(reason)},
                    {"changes", changes},
                    {"documents_read", documents_read},
                    {"rows_written", rows.written},
                    {"rows_deleted", rows.deleted},
                    {"quarantined", quarantined},
                    {"as_of", format_date(as_of)},
                    {"instant", instant ? bson::Owned(format_date(*instant)) : bson::Owned()},
                    {"seconds", std::round(seconds * 1000) / 1000},
                    {"late_changes", late_changes},
                    {"odd_stamps", odd_stamps.to_bson()},
                    {"drift", drift ? bson::doc({{"missing", drift->missing},
                                                 {"extra", drift->extra},
                                                 {"different", drift->different}})
                                    : bson::Owned()},
                    {"slice", bson::doc({{"from", or_null(slice_start)}, {"to", or_null(slice_end)}})}});
}

}  // namespace viewtide::control

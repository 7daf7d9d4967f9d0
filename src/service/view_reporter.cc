#include "service/view_reporter.h"

#include <fmt/format.h>

#include "base/log.h"

namespace viewtide::service {

void ViewReporter::note_work(const control::Outcome& outcome, bool is_continuous) {
  note_recovery();
  shared_.statuses.note_work(view_, outcome);
  shared_.metrics.note_work(view_, outcome);

  if (outcome.drift && outcome.drift->total() > 0) {
    log::warn(fmt::format("{}: a reconciliation found and mended drift: {} missing, {} extra, {} different",
                          view_, outcome.drift->missing, outcome.drift->extra, outcome.drift->different));
  }
  const bool routine =
      outcome.mode == control::Mode::idle || (outcome.mode == control::Mode::incremental && is_continuous);
  if (!routine) log::info(fmt::format("{}: {}", view_, outcome.describe()));
}

void ViewReporter::note_failure(const std::string& error) {
  shared_.metrics.note_failure(view_);
  if (std::exchange(error_, error) != error) log::error(fmt::format("{}: {}", view_, error));
}

void ViewReporter::note_recovery() {
  if (!std::exchange(error_, "").empty()) log::info(fmt::format("{}: recovered", view_));
}

void ViewReporter::note_failed_look(const std::string& error) {
  is_of_a_look_ = is_of_a_look_ || error_.empty();
  note_failure(error);
}

void ViewReporter::note_look() {
  if (std::exchange(is_of_a_look_, false)) note_recovery();
}

}  // namespace viewtide::service

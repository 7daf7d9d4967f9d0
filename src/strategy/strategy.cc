#include "strategy/strategy.h"

#include <fmt/core.h>

#include "base/log.h"

namespace viewtide::strategy {

void catch_up(Strategy& strategy, std::optional<control::RescanReason>& reason) {
  if (!reason) reason = strategy.reason_to_rescan();
  if (reason) strategy.start_rescan(*reason);
  do {
    strategy.detect();
  } while (!strategy.evaluate_and_apply());
}

void announce_scan(control::Mode mode, const control::RescanReason& reason,
                   publish::Checkpointer& checkpointer, control::Outcome& outcome) {
  outcome.mode = mode;
  outcome.reason = reason.text;
  outcome.cause = reason.cause;
  checkpointer.announce_build(mode == control::Mode::rescan ? std::optional(reason) : std::nullopt);
}

void log_rescan(const config::View& view, const control::RescanReason& reason) {
  log::info(fmt::format("{}: rescanning, because {}", view.name, reason.text));
}

}  // namespace viewtide::strategy

#include "strategy/strategy.h"

#include <fmt/core.h>

#include "base/log.h"

namespace viewtide::strategy {

void announce_scan(control::Mode mode, const control::RescanReason& reason,
                   publish::Checkpointer& checkpointer, control::Outcome& outcome) {
  outcome.mode = mode;
  outcome.reason = reason.text;
  outcome.cause = reason.cause;
  checkpointer.announce_build();
}

void log_rescan(const config::View& view, const control::RescanReason& reason) {
  log::info(fmt::format("{}: rescanning, because {}", view.name, reason.text));
}

}  // namespace viewtide::strategy

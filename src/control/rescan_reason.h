#pragma once

#include <array>
#include <string>
#include <string_view>

#include "detect/tracker.h"

namespace viewtide::control {

// The kinds of reason for a rescan, as metrics count them.
enum class RescanCause : int32_t {
  state,
  definition,
  source,
  target,
  history,
  backlog,
  requested,
  drift,
  join
};
constexpr auto kRescanCauseNames = std::to_array<std::string_view>(
    {"state", "definition", "source", "target", "history", "backlog", "requested", "drift", "join"});

inline std::string_view name_of(RescanCause cause) {
  return kRescanCauseNames.at(static_cast<size_t>(cause));
}

// Why a view cannot go on from where it is.
struct RescanReason {
  RescanCause cause = RescanCause::state;
  std::string text;

  static RescanReason of(const detect::Discontinuity& gap) {
    using Kind = detect::Discontinuity::Kind;
    if (gap.kind() == Kind::replaced) return {RescanCause::source, gap.what()};
    return {gap.kind() == Kind::backlog ? RescanCause::backlog : RescanCause::history, gap.what()};
  }
};

}  // namespace viewtide::control

#pragma once

#include <array>
#include <string>
#include <string_view>

#include "detect/tracker.h"

namespace viewtide::refresh {

// The kinds of reason for a rescan, as metrics count them.
enum class Cause : int32_t { state, definition, source, target, history, backlog, requested, drift };
constexpr auto kCauseNames = std::to_array<std::string_view>(
    {"state", "definition", "source", "target", "history", "backlog", "requested", "drift"});

inline std::string_view name_of(Cause cause) { return kCauseNames.at(static_cast<size_t>(cause)); }

// Why a view cannot go on from where it is.
struct Doubt {
  Cause cause = Cause::state;
  std::string reason;

  static Doubt of(const detect::Discontinuity& gap) {
    using Kind = detect::Discontinuity::Kind;
    if (gap.kind() == Kind::replaced) return {Cause::source, gap.what()};
    return {gap.kind() == Kind::backlog ? Cause::backlog : Cause::history, gap.what()};
  }
};

}  // namespace viewtide::refresh

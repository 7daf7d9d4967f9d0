#include "refresh/outcome.h"

#include <cmath>

#include "bson/builder.h"

namespace viewtide::refresh {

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
                    {"seconds", std::round(seconds * 1000) / 1000},
                    {"late_changes", late_changes},
                    {"odd_stamps", odd_stamps.to_bson()},
                    {"slice", bson::doc({{"from", or_null(slice_start)}, {"to", or_null(slice_end)}})}});
}

}  // namespace viewtide::refresh

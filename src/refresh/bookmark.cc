#include "refresh/bookmark.h"

#include "bson/builder.h"
#include "state/layout.h"

namespace viewtide::refresh {

std::optional<Bookmark> Bookmark::read(const state::Store& store) {
  const auto bytes = store.get({state::prefix(state::Table::bookmark)});
  if (!bytes) return std::nullopt;
  const bson::Value stored(bson::Type::document, *bytes);
  const auto text = [&](std::string_view field) { return std::string(stored[field].as_string()); };
  return Bookmark{.format = static_cast<int32_t>(stored["format"].as_int64()),
                  .definition = text("definition"),
                  .inputs = text("inputs"),
                  .reason = text("reason"),
                  .phase = static_cast<Phase>(stored["phase"].as_int64()),
                  .scan_from = stored["scanFrom"],
                  .scanned = stored["scanned"].as_int64(),
                  .since = stored["since"],
                  .version_before = text("versionBefore"),
                  .version = text("version")};
}

void Bookmark::write(state::Store& store) const {
  const bson::Owned stored = bson::doc({{"format", format},
                                        {"definition", definition},
                                        {"inputs", inputs},
                                        {"reason", reason},
                                        {"phase", static_cast<int32_t>(phase)},
                                        {"scanFrom", scan_from},
                                        {"scanned", scanned},
                                        {"since", since},
                                        {"versionBefore", version_before},
                                        {"version", version}});
  store.batch().put({state::prefix(state::Table::bookmark)}, stored.bytes());
}

}  // namespace viewtide::refresh

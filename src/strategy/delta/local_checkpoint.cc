#include "strategy/delta/local_checkpoint.h"

#include "bson/builder.h"
#include "state/layout.h"

namespace viewtide::strategy {

std::optional<LocalCheckpoint> LocalCheckpoint::read(const state::Store& store) {
  const auto bytes = store.get({state::prefix(state::Table::checkpoint)});
  if (!bytes) return std::nullopt;
  const bson::Value stored(bson::Type::document, *bytes);
  const auto text = [&](std::string_view field) { return std::string(stored[field].as_string()); };
  return LocalCheckpoint{
      .format = static_cast<int32_t>(stored["format"].as_int64()),
      .definition = text("definition"),
      .plan = text("plan"),
      .collation_keys = text("collationKeys"),
      .inputs = text("inputs"),
      .provenance = detect::Provenance::from_bson(stored["provenance"]),
      .reason = {static_cast<control::RescanCause>(stored["cause"].as_int64()), text("reason")},
      .phase = static_cast<Phase>(stored["phase"].as_int64()),
      .scan_step = static_cast<size_t>(stored["scanStep"].as_int64()),
      .scan_from = stored["scanFrom"],
      .scanned = stored["scanned"].as_int64(),
      .since = stored["since"],
      .read_through = stored["readThrough"],
      .seconds_per_scanned = stored["secondsPerScanned"].as_double(),
      .seconds_per_change = stored["secondsPerChange"].as_double(),
      .version_before = text("versionBefore"),
      .version = text("version"),
      .repairs = stored["repairs"].as_int64(),
      .is_from_reconciliation = stored["fromReconciliation"].is_truthy()};
}

void LocalCheckpoint::write(state::Store& store) const {
  const bson::Owned stored = bson::doc({{"format", format},
                                        {"definition", definition},
                                        {"plan", plan},
                                        {"collationKeys", collation_keys},
                                        {"inputs", inputs},
                                        {"provenance", provenance.to_bson()},
                                        {"cause", static_cast<int32_t>(reason.cause)},
                                        {"reason", reason.text},
                                        {"phase", static_cast<int32_t>(phase)},
                                        {"scanStep", static_cast<int32_t>(scan_step)},
                                        {"scanFrom", scan_from},
                                        {"scanned", scanned},
                                        {"since", since},
                                        {"readThrough", read_through},
                                        {"secondsPerScanned", seconds_per_scanned},
                                        {"secondsPerChange", seconds_per_change},
                                        {"versionBefore", version_before},
                                        {"version", version},
                                        {"repairs", repairs},
                                        {"fromReconciliation", is_from_reconciliation}});
  store.batch().put({state::prefix(state::Table::checkpoint)}, stored.bytes());
}

}  // namespace viewtide::strategy

#include "preflight/restores.h"

#include <fmt/core.h>

namespace viewtide::preflight {

using detect::Provenance;

void look_for_restores(config::Connections& connections, const config::View& view, Preflight& checked) {
  const auto& [deployment, record, target] = checked.target_info;
  const SourceInfo& source = checked.source;
  // A view that follows no changes compares every row at every refresh, so only its feed has to know.
  const bool follows_changes = source.plan.detection != plan::Detection::none;
  if (!follows_changes && !view.feed) return;

  checked.of_target = Provenance::observe(connections.target(), deployment, {&target, 1});
  const auto remade =
      record ? checked.of_target.find_remade(connections.target(), record->contents.of_target) : std::nullopt;
  checked.target_was_remade = remade && remade->is_certain;
  if (!follows_changes) return;
  // A change stream reports a drop by itself.
  std::vector<mongo::Collection> unwatched;
  for (size_t input = 0; input < source.catalog.inputs.size(); ++input) {
    if (source.plan.watermarks[input]) unwatched.push_back(source.catalog.inputs[input]);
  }
  checked.of_inputs = Provenance::observe(connections.source(), source.catalog.deployment, unwatched);
  if (!record) return;

  checked.restored = find_restored_input(connections.source(), checked.of_inputs, record->contents.of_inputs,
                                         connections.same_cluster() ? Kept::with_inputs : Kept::apart);

  if (!checked.restored && remade) {
    checked.restored = {control::RescanCause::target, "the target seems to have been restored"};
  }
}

std::optional<control::RescanReason> find_restored_input(mongo::Client& client, const Provenance& now,
                                                         const Provenance& earlier, Kept kept) {
  if (const auto remade = now.find_remade(client, earlier)) {
    return control::RescanReason{control::RescanCause::source, fmt::format("{} seems to have been restored",
                                                                           remade->collection.full_name())};
  }
  const Provenance::History history = now.history_since(client, earlier);
  if (history == Provenance::History::other) {
    return control::RescanReason{
        control::RescanCause::source,
        "the source's history is not the one that was last read, as after a restore"};
  }
  if (history == Provenance::History::unknown && kept == Kept::apart) {
    return control::RescanReason{
        control::RescanCause::source,
        "the source's server has started again, and with no oplog to show it a restore cannot be ruled out"};
  }
  return std::nullopt;
}

}  // namespace viewtide::preflight

#pragma once

#include <optional>

#include "preflight/preflight.h"

// Notices inputs and targets that have been put back from a backup under their old UUIDs.
namespace viewtide::preflight {

// Fills in the preflight's provenances, and compares them with those in its record.
void look_for_restores(config::Connections& connections, const config::View& view, Preflight& checked);

// Where something that was made from the inputs is kept. A restore of their whole deployment also takes back
// what is kept on it, so the two still agree.
enum class Kept { with_inputs, apart };

// Why what was made from the inputs as they were at `earlier` cannot be built on, if it cannot.
std::optional<control::RescanReason> find_restored_input(mongo::Client& client, const detect::Provenance& now,
                                                         const detect::Provenance& earlier, Kept kept);

}  // namespace viewtide::preflight

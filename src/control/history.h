#pragma once

#include <optional>
#include <vector>

#include "control/record.h"

// A view's latest refreshes, in _viewtide.history. It is for people: no row depends on it.
namespace viewtide::control {

// An entry takes the place of the one from so many epochs before.
constexpr int64_t kHistoryLength = 200;

// Never throws: a refresh does not fail for want of its entry.
void add_to_history(mongo::Client& client, const RecordId& id, int64_t epoch, bson::Value entry);

// Newest first.
std::vector<bson::Owned> read_history(mongo::Client& client, const RecordId& id, int64_t most);

// How many rows any views have written to this deployment since then, in databases that the user may read.
// Nothing while one is being built, since that shows only at its end.
std::optional<int64_t> rows_written_since(mongo::Client& client, Date since);

void delete_history(mongo::Client& client, const RecordId& id);

}  // namespace viewtide::control

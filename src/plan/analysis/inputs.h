#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/catalog.h"

// What a view's result depends on, and whether changes to that can be followed.
namespace viewtide::plan {

// A sentence for `explain`, or nothing if there is no such reason.
using Reason = std::optional<std::string>;

// Why the result can change when no document does: as with $rand, and as with $$NOW.
Reason depends_on_chance(const config::View& view, const Catalog& catalog, std::span<const Stage> stages);
Reason depends_on_clock(const config::View& view, const Catalog& catalog, std::span<const Stage> stages);

// Whether the result changes with the inputs' indexes, as that of $text does.
bool depends_on_indexes(const config::View& view, const Catalog& catalog);

// The collation that the pipeline runs under. Missing for the simple one.
bson::Owned effective_collation(const config::View& view, const Catalog& catalog);

// Why keys cannot be compared by their bytes.
Reason compares_by_collation(const Catalog& catalog);

Watermarks watermarks_of(const config::View& view, const Catalog& catalog);

// Why no watermark or change stream can show this strategy what has changed.
Reason cannot_be_followed(const config::View& view, const Catalog& catalog, config::Strategy strategy);

bool can_read_snapshots(const Catalog& catalog);

}  // namespace viewtide::plan

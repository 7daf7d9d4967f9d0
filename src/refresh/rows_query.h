#pragma once

#include "refresh/inspection.h"

namespace viewtide::refresh {

// An aggregate command, for the source's database, that runs `stages` over the given array of rows.
bson::Owned query_over_rows(const Source& source, bson::Value rows, bson::Value stages);

}  // namespace viewtide::refresh

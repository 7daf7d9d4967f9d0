#pragma once

#include <functional>
#include <span>
#include <string>

#include "detect/read_point.h"
#include "state/store.h"

namespace viewtide::detect {

// Finds hard deletes: walks the source's _id index beside `ledger`, whose keys are ordered keys of _ids, and
// hands over, a batch at a time, those that the source no longer has. Memory is constant.
void sweep(ReadPoint& point, const config::View& view, const mongo::Collection& source, state::Scan ledger,
           int64_t expected_documents, const std::function<void(std::span<const std::string>)>& gone);

}  // namespace viewtide::detect

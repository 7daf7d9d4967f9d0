#pragma once

#include <memory>
#include <string>
#include <vector>

#include "detect/read_point.h"
#include "detect/tracker.h"

namespace viewtide::detect {

// Documents that are to be read again, found by a query.
struct DirtyQuery {
  mongo::Namespace collection;
  bson::Owned filter;
  // If set, the query goes in this field's order, so that it can go on from its last value when its cursor is
  // lost.
  std::string ordered_by;
  // If set, the documents are tombstones, and this field holds the _id of the one that each stands for.
  std::string tombstone_id;
  mongo::Namespace deleted_from;  // for tombstones
  size_t input = 0;               // for the changes
  // Earlier slices have listed the documents up to this value of `ordered_by`; with no order, all of them.
  bson::Owned listed_through;
};

// Lists what the queries find, in turn. A tombstone comes as the document's last known state.
std::unique_ptr<ChangeCursor> list_by_queries(ReadPoint& point, std::vector<DirtyQuery> queries,
                                              size_t batch_size);

}  // namespace viewtide::detect

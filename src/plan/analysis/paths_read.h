#pragma once

#include <span>

#include "mongo/namespace.h"
#include "plan/paths.h"
#include "plan/stage.h"

// Which paths of each collection a pipeline's result depends on. It may name more than it does, and never
// less.
namespace viewtide::plan {

// Some paths of some documents of a collection.
struct Region {
  mongo::Namespace collection;
  bson::Owned filter;  // a query; missing for every document
  Paths paths;
};

// One for the source, and one for each stage that joins. `needed` are the paths of the result that matter.
std::vector<Region> regions_read(const mongo::Namespace& source, std::span<const Stage> stages, Paths needed);

Paths paths_read_by_query(bson::Value query);
Paths paths_read_by_expression(bson::Value expression);

}  // namespace viewtide::plan

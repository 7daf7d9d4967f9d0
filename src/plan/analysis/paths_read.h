#pragma once

#include <span>

#include "mongo/namespace.h"
#include "plan/catalog.h"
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
  Paths dropped;  // see Dependencies
};

// One for the source, and one for each stage that joins. `needed` are the paths of the result that matter.
std::vector<Region> regions_read(const mongo::Namespace& source, std::span<const Stage> stages, Paths needed);

// What a change to a document has to touch in order to change the result.
struct Dependencies {
  Paths read;
  Paths dropped;  // top-level fields that are within those, but are left out before any stage looks at them
};

// For each of the catalog's inputs, also through MongoDB views.
std::vector<Dependencies> dependencies_of(const mongo::Namespace& source, std::span<const Stage> stages,
                                          const Catalog& catalog);

Paths paths_read_by_query(bson::Value query);
Paths paths_read_by_expression(bson::Value expression);

// The paths of their input that decide the `needed` ones of the stages' output, and the order of its fields.
Paths paths_needed_by(std::span<const Stage> stages, Paths needed, const Catalog& catalog);

}  // namespace viewtide::plan

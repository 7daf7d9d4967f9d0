#pragma once

#include <span>
#include <string>

#include "plan/plan.h"

// Runs a pipeline from scratch without what its view has in quarantine, as `verify` must.
namespace viewtide::plan {

// Where in a pipeline something is left out, and so what its id is.
struct Place {
  enum class Side : char {
    after = 'a',   // one of the rows that come from there, by its _id
    before = 'b',  // all that would go into one of a stage's groups or partitions, by its key
  };

  std::string name;  // a stage's label, or a collection's name; empty for the source
  Side side = Side::after;
};

struct Omission {
  Place place;
  bson::Owned id;
};

// Of the documents or rows that a step reads.
Place place_of_origins(const Step& step, const Steps& steps, const Catalog& catalog);

// The plan's whole pipeline, without the given groups and rows under `delta`, or buckets under `bucket`.
WholePipeline omitting(const Plan& plan, const Catalog& catalog, std::span<const Omission> omissions,
                       std::span<const bson::Value> bucket_keys);

}  // namespace viewtide::plan

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bson/value.h"
#include "mongo/namespace.h"

// What a pipeline itself says about the collections that it reads and writes.
namespace viewtide::config {

// The collections named by $lookup, $graphLookup and $unionWith at any depth, each once.
std::vector<mongo::Namespace> joined_collections(bson::Value pipeline, const std::string& database);

struct Closing {
  bson::Owned pipeline;  // without the closing stage
  std::optional<mongo::Namespace> target;
  std::vector<std::string> key;
  bson::Owned stage;
};

// Takes a closing $merge or $out off. Throws UsageError if a stage has no place in a view.
Closing split_closing_stage(bson::Value pipeline, const std::string& database);

}  // namespace viewtide::config

#pragma once

#include <optional>
#include <vector>

#include "config/config.h"
#include "mongo/catalog.h"
#include "plan/stage.h"

namespace viewtide::plan {

// For each of a catalog's inputs, unless a stream follows it.
using Watermarks = std::vector<std::optional<config::Watermark>>;

// What the planner needs to know about the source's deployment.
struct Catalog {
  mongo::Deployment deployment;
  // The collections that are read, by name or through MongoDB views. The source's comes first.
  std::vector<mongo::Collection> inputs;
  std::vector<mongo::Collection> views;
  std::optional<Duration> source_lifetime;  // its TTL; looked up only for a view that freezes

  bson::Owned collation;  // that the pipeline runs under; missing for the simple one
  // Changes with the keys that the server makes for that collation. Nothing if it cannot make any.
  std::optional<std::string> collation_keys = "";

  // What a name stands for: a collection, and the stages of the MongoDB views between it and the name.
  struct Resolved {
    size_t input = 0;
    std::vector<Stage> stages;
  };
  bool has(const mongo::Namespace& name) const;
  // The name must be one of `inputs` or `views`.
  Resolved resolve(const mongo::Namespace& name) const;
  // The same for a collection that a stage joins.
  Resolved resolve_joined(const Stage& stage) const;
  // Every input that the stages join, at any depth.
  std::vector<size_t> inputs_joined_by(std::span<const Stage> stages) const;
};

}  // namespace viewtide::plan

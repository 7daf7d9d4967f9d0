#pragma once

#include <string>
#include <string_view>

#include "bson/shell/scanner.h"
#include "bson/value.h"

// Reads values and pipelines as people paste them from mongosh, Compass, Extended JSON, Node.js or Python.
// Nothing in the text can reach outside it. Throws SyntaxError.
namespace viewtide::bson {

constexpr size_t kMaxTextBytes = size_t{1} << 20U;

Owned parse_value(std::string_view text);

struct PastedPipeline {
  Owned stages;            // an array of one-field documents
  Owned options;           // aggregate's second argument, if there was one
  std::string database;    // from use(...) or getSiblingDB(...), if there was one
  std::string collection;  // from db.NAME.aggregate(...), if there was one
};

// With no `language`, the text has to show it, or mean the same in both.
PastedPipeline parse_pipeline(std::string_view text, std::optional<Language> language = {});

}  // namespace viewtide::bson

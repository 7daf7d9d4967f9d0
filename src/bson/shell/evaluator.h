#pragma once

#include <map>

#include "bson/shell/syntax.h"
#include "bson/shell_parser.h"

// Works out what a script's expressions come to. It is pure, and bounded in steps, depth and bytes. Each
// function throws SyntaxError.
namespace viewtide::bson {

Owned evaluate_expression(const Script& script);

struct FoundPipeline {
  PastedPipeline pasted;  // its stages are not checked
  size_t offset = 0;
  // Where each document that may be a stage was written.
  std::map<std::string, size_t, std::less<>> stage_offsets;
};

// The pipeline is the one that the script gives to `aggregate`; or else the one that it exports; or else its
// last value.
FoundPipeline evaluate_statements(const Script& script);

}  // namespace viewtide::bson

#pragma once

#include <string_view>
#include <vector>

// What each stage does, as far as planning has to know. The questions in stage.h are answered from this.
namespace viewtide::plan {

// What one output of a stage depends on.
enum class Scope {
  document,     // one input document
  join,         // one input document, and another collection
  union_with,   // one document of either of two pipelines
  sort,         // nothing new: only the order changes
  limit,        // the document's place among all of them
  group,        // the documents with one key
  window,       // the documents of one partition, in their order
  whole_input,  // all documents, in their order
  shorthand,    // as for the stages that rewrite/desugar.h makes of it
  generator,    // the stage is a source of its own, and must come first
  search,       // the same, over an index that may lag behind its collection
  unknown,      // anything; and it may give another result each time, as $sample does
};

// How a stage's outputs relate to its inputs.
enum class Outputs { some_unchanged, one_for_one, any };

struct StageKind {
  std::string_view name;
  Scope scope = Scope::unknown;
  Outputs outputs = Outputs::any;
};

// With no name for a stage that is not in the table.
StageKind kind_of_stage(std::string_view name);
std::vector<std::string_view> stage_names();

}  // namespace viewtide::plan

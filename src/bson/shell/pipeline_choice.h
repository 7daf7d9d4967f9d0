#pragma once

#include <optional>

#include "bson/shell/meaning.h"

namespace viewtide::bson {

// Picks the statement that gives the pipeline, in a script that never calls `aggregate`. An export beats any
// other statement, and one that is called `pipeline` beats other exports. Apart from that the last one wins,
// unless it would replace an array or a document by something else.
class PipelineChoice {
 public:
  struct Candidate {
    size_t offset = 0;
    Meaning meaning;
  };

  void note_statement(Candidate candidate);
  void note_export(std::string_view name, Candidate candidate);

  // Throws SyntaxError if it is a function.
  const Candidate& chosen() const;
  // Of the chosen value, which may wrap them, as `module.exports = { pipeline }` does.
  static Owned stages_in(Value value);

 private:
  Candidate last_;
  std::optional<Candidate> exported_;
  bool exports_pipeline_by_name_ = false;
};

}  // namespace viewtide::bson

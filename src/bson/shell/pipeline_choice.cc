#include "bson/shell/pipeline_choice.h"

#include <utility>

namespace viewtide::bson {
namespace {

bool holds_container(const PipelineChoice::Candidate& candidate) {
  const auto* value = std::get_if<Owned>(&candidate.meaning);
  return value != nullptr && value->is_container();
}

bool supersedes(const PipelineChoice::Candidate& later, const PipelineChoice::Candidate& earlier) {
  return holds_container(later) || !holds_container(earlier);
}

}  // namespace

void PipelineChoice::note_statement(Candidate candidate) {
  if (supersedes(candidate, last_)) last_ = std::move(candidate);
}

void PipelineChoice::note_export(std::string_view name, Candidate candidate) {
  if (exported_ && (exports_pipeline_by_name_ || !supersedes(candidate, *exported_))) return;
  exported_ = std::move(candidate);
  exports_pipeline_by_name_ = name == "pipeline";
}

const PipelineChoice::Candidate& PipelineChoice::chosen() const {
  const Candidate& candidate = exported_ ? *exported_ : last_;
  if (std::holds_alternative<Closure>(candidate.meaning)) {
    throw SyntaxError(candidate.offset,
                      "this is a function; end the text with a call that gives the pipeline");
  }
  return candidate;
}

Owned PipelineChoice::stages_in(Value value) {
  if (!value.is(Type::document) || value.first_name().starts_with('$')) return value;
  return value.count() == 1 ? value.first() : value["pipeline"];
}

}  // namespace viewtide::bson

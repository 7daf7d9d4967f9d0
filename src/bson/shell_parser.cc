#include "bson/shell_parser.h"

#include <fmt/core.h>

#include "bson/ordered_key.h"
#include "bson/shell/evaluator.h"

namespace viewtide::bson {
namespace {

std::string_view within_size_limit(std::string_view text) {
  if (text.size() > kMaxTextBytes) throw SyntaxError(0, "longer than 1 MiB; keep large data in a collection");
  return text;
}

void check_stages(const FoundPipeline& found) {
  if (!found.pasted.stages.is(Type::array)) {
    throw SyntaxError(found.offset, "a pipeline is an array of stages, like [{ $match: { ... } }]");
  }
  int position = 0;
  for (const auto& [index, stage] : found.pasted.stages) {
    ++position;
    if (stage.is(Type::document) && stage.count() == 1 && stage.first_name().starts_with('$')) continue;
    const auto written = found.stage_offsets.find(stage.bytes());
    throw SyntaxError(
        written == found.stage_offsets.end() ? found.offset : written->second,
        fmt::format("stage {} must be a document with one field, like {{ $match: {{ ... }} }}", position));
  }
}

// The two differ in an escape such as "\d", and in the sign of a remainder.
void check_python_agrees(std::string_view text, const PastedPipeline& in_javascript) {
  const size_t suspect = text.find_first_of("\\%");
  if (suspect == std::string_view::npos) return;
  try {
    const FoundPipeline in_python = evaluate_statements(parse_statements(text, Language::python));
    if (ordered_key(in_python.pasted.stages) == ordered_key(in_javascript.stages)) return;
  } catch (const SyntaxError&) {
    return;
  }
  throw SyntaxError(
      suspect, R"(JavaScript and Python read this text differently, as they do "\d". Double the backslash, )"
               "or keep the text in a `pipeline_file` that ends in .js or .py");
}

}  // namespace

Owned parse_value(std::string_view text) {
  return evaluate_expression(parse_expression(within_size_limit(text)));
}

PastedPipeline parse_pipeline(std::string_view text, std::optional<Language> language) {
  const Script script = parse_statements(within_size_limit(text), language);
  FoundPipeline found = evaluate_statements(script);
  if (script.is_guessed) check_python_agrees(text, found.pasted);
  check_stages(found);
  return std::move(found.pasted);
}

}  // namespace viewtide::bson

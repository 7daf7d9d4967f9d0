#include "bson/shell_parser.h"

#include <fmt/core.h>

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

}  // namespace

Owned parse_value(std::string_view text) {
  return evaluate_expression(parse_expression(within_size_limit(text)));
}

PastedPipeline parse_pipeline(std::string_view text) {
  FoundPipeline found = evaluate_statements(parse_statements(within_size_limit(text)));
  check_stages(found);
  return std::move(found.pasted);
}

}  // namespace viewtide::bson

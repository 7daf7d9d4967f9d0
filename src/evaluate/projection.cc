#include "evaluate/projection.h"

#include <algorithm>

#include "plan/stage.h"

namespace viewtide::evaluate {
namespace {

constexpr std::string_view kComputedPrefix = "_v";

bool is_document_of_expressions(bson::Value expression) {
  return expression.is(bson::Type::document) && !expression.first_name().starts_with('$');
}

// A longer path may lead through arrays, of which a projection and an expression make different things.
std::optional<std::string> top_level_field(bson::Value expression) {
  const auto path = plan::field_path(expression);
  return path && plan::top_level(*path) == *path && !path->starts_with(kComputedPrefix) ? path : std::nullopt;
}

}  // namespace

Projection::Projection(bson::Value pipeline) : pipeline_(pipeline) {
  std::vector<bson::Value> stages = bson::elements_of(pipeline);
  if (stages.empty()) return;
  const bson::Value shape = stages.back()["$replaceWith"];
  stages.pop_back();
  if (!is_document_of_expressions(shape) || shape.empty() ||
      !std::ranges::all_of(stages, [](bson::Value stage) { return stage.first_name() == "$match"; })) {
    return;
  }
  Fields fields{{"_id", 1}};
  parts_ = parts_of(shape, fields);
  bson::DocumentBuilder projected;
  for (const auto& [name, value] : fields) projected.add(name, value);
  pipeline_ =
      bson::concatenated(bson::array_of(stages), bson::array({bson::doc("$project", projected.finish())}));
}

std::vector<Projection::Part> Projection::parts_of(bson::Value shape, Fields& fields) {
  std::vector<Part> parts;
  for (const auto& [name, expression] : shape) {
    Part& part = parts.emplace_back(std::string(name));
    if (is_document_of_expressions(expression)) {
      part.parts = parts_of(expression, fields);
    } else if (const auto field = top_level_field(expression)) {
      part.source = *field;
      if (std::ranges::count(fields, *field, &Fields::value_type::first) == 0) fields.emplace_back(*field, 1);
    } else {
      part.source = std::string(kComputedPrefix) + std::to_string(fields.size());
      // $project takes a number or a boolean for a flag.
      const bool is_constant = !expression.is_container() && !expression.is(bson::Type::string);
      fields.emplace_back(part.source, is_constant ? bson::literal(expression) : bson::Owned(expression));
    }
  }
  return parts;
}

bson::Owned Projection::results(bson::Value batch) const {
  if (parts_.empty()) return batch;
  bson::DocumentBuilder all;
  all.reserve(batch.bytes().size());
  for (const bson::Field& projected : batch) {
    all.add_document("", [&] { fill(all, parts_, projected.value); });
  }
  return all.finish();
}

void Projection::fill(bson::DocumentBuilder& out, const std::vector<Part>& parts, bson::Value projected) {
  for (const Part& part : parts) {
    if (part.source.empty()) {
      out.add_document(part.name, [&] { fill(out, part.parts, projected); });
    } else {
      out.add(part.name, projected[part.source]);
    }
  }
}

}  // namespace viewtide::evaluate

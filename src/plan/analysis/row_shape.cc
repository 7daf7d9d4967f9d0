#include "plan/analysis/row_shape.h"

#include "base/text.h"

namespace viewtide::plan {
namespace {

const RowShape kEmptyRow{.kept = {}};
const RowShape kUnknownRow{.kept = {}, .has_unknown = true};

void compute(std::string_view path, RowShape& shape) {
  if (path.empty() || covers(shape.computed, path)) return;
  erase_within(shape.computed, path);
  shape.computed.emplace(path);
}

// A field that the pipeline has made for itself, such as a join's, is not one that it takes from the source.
void drop(std::string_view path, RowShape& shape) {
  if (!covers(shape.computed, path)) shape.dropped.emplace(path);
  erase_within(shape.computed, path);
  erase_within(shape.kept, path);
}

void include(std::string_view path, const RowShape& input, RowShape& output) {
  if (input.has_unknown) return compute(path, output);
  for (const std::string& rest : relative_to(input.computed, path)) compute(joined_path(path, rest), output);
  if (covers(input.dropped, path)) return;
  for (const std::string& rest : relative_to(input.kept, path)) output.kept.insert(joined_path(path, rest));
}

void assign(const std::string& path, bson::Value expression, const RowShape& input, RowShape& output) {
  field_path(expression) == path&& input.passes_through(path) ? include(path, input, output)
                                                              : compute(path, output);
}

RowShape projected(const Stage& stage, const RowShape& input) {
  RowShape output = kEmptyRow;
  const bool is_projection = stage.name == "$project";
  const std::vector<Assignment> fields = flatten(assignments(stage));
  bool names_id = false;
  for (const auto& [path, value] : fields) {
    names_id = names_id || top_level(path) == "_id";
    if (!is_projection || (!value.is(bson::Type::boolean) && !value.is_number())) {
      assign(path, value, input, output);
    } else if (value.is_truthy()) {
      include(path, input, output);
    }
  }
  if (is_projection && !names_id) include("_id", input, output);
  return output;
}

// A document that was unwound is often put together again by its _id, with $first of each field.
RowShape grouped(const Stage& stage, const RowShape& input) {
  RowShape output = kEmptyRow;
  const bool by_document = field_path(stage.body["_id"]) == "_id" && input.passes_through("_id");
  for (const auto& [name, value] : stage.body) {
    const bool carries = by_document && (name == "_id" || one_of(value.first_name(), {"$first", "$last"}));
    assign(std::string(name), carries ? (name == "_id" ? value : value.first()) : bson::Value(), input,
           output);
  }
  return output;
}

RowShape with_names_of(bson::Value fields) {
  RowShape output = kEmptyRow;
  for (const bson::Field& field : fields) compute(field.name, output);
  return output;
}

RowShape united(const RowShape& first, const RowShape& second) {
  if (!first.is_listed() || !second.is_listed()) return kUnknownRow;
  RowShape output = kEmptyRow;
  for (const Paths* paths : {&first.computed, &first.kept, &second.computed, &second.kept}) {
    for (const std::string& path : *paths) compute(path, output);
  }
  return output;
}

void assign(bson::Value fields, RowShape& shape) {
  for (const auto& [path, value] : flatten(fields)) {
    if (field_path(value) != path || !shape.passes_through(path)) compute(path, shape);
  }
}

// False for a stage that does not change its documents in place.
bool change_in_place(const Stage& stage, RowShape& shape) {
  const bson::Value body = stage.body;
  if (stage.name == "$set" || stage.name == "$addFields") {
    assign(body, shape);
  } else if (is_exclusion(stage)) {
    for (const auto& [path, value] : flatten(body)) {
      if (!value.is_truthy()) drop(path, shape);
    }
  } else if (stage.name == "$unset") {
    for (const std::string& path : unset_paths(stage)) drop(path, shape);
  } else if (stage.name == "$unwind") {
    compute(field_path(body.is(bson::Type::string) ? body : body["path"]).value_or(""), shape);
    compute(body["includeArrayIndex"].as_string(), shape);
  } else if (stage.name == "$setWindowFields" || stage.name == "$fill") {
    for (const bson::Field& field : body["output"]) compute(field.name, shape);
  } else if (is_join(stage)) {
    compute(body["as"].as_string(), shape);
  } else {
    return passes_documents_through(stage) || stage.name == "$sample" ||
           (shape.is_listed() && one_of(stage.name, {"$redact", "$densify"}));
  }
  return true;
}

RowShape rebuilt(const Stage& stage, const RowShape& input) {
  using bson::doc;
  const bson::Value fields = assignments(stage);
  if (fields.is(bson::Type::document) && !fields.first_name().starts_with('$')) {
    return projected(stage, input);
  }
  if (stage.name == "$group") return grouped(stage, input);
  if (stage.name == "$facet") return with_names_of(stage.body);
  if (stage.name == "$count") return with_names_of(doc(stage.body.as_string(), 1));
  if (stage.name == "$unionWith") return united(input, RowShape::of(inner_stages(stage)));
  if (!one_of(stage.name, {"$bucket", "$bucketAuto", "$sortByCount"})) return kUnknownRow;
  const bson::Value output = stage.name == "$sortByCount" ? bson::Value() : stage.body["output"];
  return with_names_of(bson::joined(doc("_id", 1), output.present() ? bson::Owned(output) : doc("count", 1)));
}

}  // namespace

RowShape RowShape::of(std::span<const Stage> stages) {
  RowShape shape;
  for (const Stage& stage : stages) {
    if (!change_in_place(stage, shape)) shape = rebuilt(stage, shape);
  }
  return shape;
}

bool always_gives(std::span<const Stage> stages, std::string_view path) {
  while (!stages.empty() && keeps_field(stages.back(), top_level(path))) {
    stages = stages.first(stages.size() - 1);
  }
  if (stages.empty()) return path == "_id";
  const Stage& last = stages.back();
  if (one_of(last.name, {"$group", "$facet"})) return last.body[path].present();
  if (one_of(last.name, {"$bucket", "$bucketAuto", "$setWindowFields"})) {
    return last.body["output"][path].present();
  }
  if (last.name == "$count" || is_join(last)) {
    return (is_join(last) ? last.body["as"] : bson::Value(last.body)).as_string() == path;
  }
  if (last.name == "$sortByCount") return path == "count";
  for (const auto& [assigned, value] : flatten(assignments(last))) {
    if (assigned != path) continue;
    if (const auto copied = field_path(value)) return always_gives(stages.first(stages.size() - 1), *copied);
    if (value.is(bson::Type::string)) return !value.as_string().starts_with('$');
    if (!value.is(bson::Type::document)) return last.name != "$project" || value.is(bson::Type::array);
    return one_of(value.first_name(), {"$literal", "$size", "$sum", "$avg", "$min", "$max", "$add",
                                       "$subtract", "$multiply", "$divide", "$round", "$concat"});
  }
  return false;
}

}  // namespace viewtide::plan

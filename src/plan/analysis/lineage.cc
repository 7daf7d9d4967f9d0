#include "plan/analysis/lineage.h"

#include "base/text.h"
#include "bson/builder.h"

namespace viewtide::plan {
namespace {

using bson::Owned;
using bson::Value;

bool is_plain_document(Value value) {
  return value.is(bson::Type::document) && !value.first_name().starts_with('$');
}

// What tracing has met on its way back.
struct Passed {
  std::vector<std::string> unwinds;
  bool rename = false;
  bool repeated_or_inner_unwind = false;
};

Owned path_before(const std::string& path, const Stage& stage, Passed& passed) {
  const std::string_view top = top_level(path);
  if (keeps_field(stage, top)) return "$" + path;
  if (stage.name == "$unwind" && top_level(stage.body["includeArrayIndex"].as_string()) != top) {
    const std::string array =
        field_path(stage.body.is(bson::Type::string) ? Value(stage.body) : stage.body["path"]).value_or("");
    passed.repeated_or_inner_unwind |=
        one_of(array, passed.unwinds) || (array != path && is_path_within(array, path));
    passed.unwinds.push_back(array);
    return "$" + path;
  }
  if (stage.name == "$group") {
    return top == "_id" ? stage.body.at_path(path) : Value();
  }
  const Value assigned = assignments(stage)[top];
  if (const auto renamed = field_path(assigned)) {
    passed.rename |= *renamed != top;
    return "$" + *renamed + path.substr(top.size());
  }
  return top == path && assigned.first_name().starts_with('$') ? assigned : Value();
}

Owned expression_before(Value expression, const Stage& stage, Passed& passed) {
  if (const auto path = field_path(expression)) return path_before(*path, stage, passed);
  if (expression.as_string().starts_with("$$") || expression.first_name() == "$getField") return {};
  if (!expression.is_container() || expression.first_name() == "$literal") return expression;
  bson::DocumentBuilder children;
  for (const auto& [name, child] : expression) {
    const Owned traced = expression_before(child, stage, passed);
    if (!traced.present()) return {};
    children.add(name, traced);
  }
  return {expression.type(), std::string(children.finish().bytes())};
}

void find_copies(Value assigned, const std::string& at, const std::string& path,
                 std::vector<std::string>& copies) {
  for (const auto& [name, value] : assigned) {
    const std::string place = at + std::string(name);
    if (const auto read = field_path(value); read && is_path_within(path, *read)) {
      copies.push_back(place + path.substr(read->size()));
    }
    if (is_plain_document(value)) find_copies(value, place + ".", path, copies);
  }
}

}  // namespace

Traced trace_back(Value expression, std::span<const Stage> stages) {
  // Each stage can multiply an expression's size, and nothing that large is of use to an index.
  constexpr size_t kLargest = 4096;
  Owned traced = expression;
  Passed passed;
  for (auto stage = stages.rbegin(); stage != stages.rend() && traced.present(); ++stage) {
    traced = traced.bytes().size() > kLargest ? Owned() : expression_before(traced, *stage, passed);
  }
  // Under another name, one array may be unwound twice unseen.
  return {.expression = traced,
          .unwound = !passed.unwinds.empty(),
          .queryable = !passed.repeated_or_inner_unwind && (passed.unwinds.size() <= 1 || !passed.rename)};
}

std::vector<std::string> trace_forward(const std::string& path, std::span<const Stage> stages) {
  constexpr size_t kMostCopies = 16;
  std::vector<std::string> paths{path};
  for (const Stage& stage : stages) {
    std::vector<std::string> next;
    for (const std::string& before : paths) {
      if (keeps_field(stage, top_level(before))) next.push_back(before);
      if (is_plain_document(assignments(stage))) find_copies(assignments(stage), "", before, next);
    }
    next.resize(std::min(next.size(), kMostCopies));
    paths = std::move(next);
  }
  return paths;
}

std::optional<std::set<std::string>> fields_read(std::span<const Stage> stages) {
  std::set<std::string> fields{"_id"};
  for (const Stage& stage : stages) {
    if (refers_to(stage, "$$ROOT") || refers_to(stage, "$$CURRENT") || sees_whole_document(stage) ||
        find_operator(stage.body, {"$getField"})) {
      return std::nullopt;
    }
    for (const std::string& path : paths_in(stage.body)) fields.emplace(top_level(path));
    any_field(stage.body, [&](const bson::Field& field) {
      if (const std::string_view top = top_level(field.name); !top.empty() && !top.starts_with('$')) {
        fields.emplace(top);
      }
      return false;
    });
  }
  return fields;
}

std::optional<std::set<std::string>> fields_of_expression(Value expression) {
  const Stage stage{"$replaceWith", expression};
  if (!fields_read({&stage, 1})) return std::nullopt;
  std::set<std::string> fields;
  for (const std::string& path : paths_in(expression)) fields.emplace(top_level(path));
  return fields;
}

bool reads_document(Value expression) {
  const Stage stage{"$replaceWith", expression};
  return !paths_in(expression).empty() || refers_to(stage, "$$ROOT") || refers_to(stage, "$$CURRENT") ||
         find_operator(stage.document(), {"$getField"});
}

bool gives_id(std::span<const Stage> stages) {
  if (stages.empty()) return true;
  const Stage& last = stages.back();
  if (keeps_field(last, "_id") || one_of(last.name, {"$redact", "$unwind"})) {
    return gives_id(stages.first(stages.size() - 1));
  }
  if (!is_row_wise(last)) return !one_of(last.name, {"$count", "$facet"});
  const Value id = assignments(last)["_id"];
  return id.is_truthy() && id.as_string() != "$$REMOVE";
}

std::vector<std::string> paths_in(Value expression) {
  std::vector<std::string> paths;
  any_field(bson::array({expression}), [&](const bson::Field& field) {
    if (auto path = field_path(field.value)) paths.push_back(std::move(*path));
    return false;
  });
  return paths;
}

}  // namespace viewtide::plan

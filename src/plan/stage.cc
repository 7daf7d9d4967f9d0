#include "plan/stage.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "mongo/namespace.h"

namespace viewtide::plan {
namespace {

using bson::Field;
using bson::Type;
using bson::Value;

bool is_flag(Value value) { return value.is(Type::boolean) || value.is_number(); }

bool excludes(Value projection) {
  if (is_flag(projection)) return !projection.is_truthy();
  return projection.is(Type::document) && !projection.empty() && !projection.first_name().starts_with('$') &&
         excludes(projection.first());
}

bool names_field(Value specification, std::string_view field) {
  for (const Field& entry : specification) {
    if (is_path_within(entry.name, field)) return true;
  }
  return false;
}

bool lists_field(Value paths, std::string_view field) {
  for (const Field& entry : paths) {
    if (is_path_within(entry.value.as_string(), field)) return true;
  }
  return is_path_within(paths.as_string(), field);
}

bool is_repeatable_stage(std::string_view name) {
  const Scope scope = kind_of_stage(name).scope;
  return scope != Scope::search && scope != Scope::unknown;
}

// Stages such as $sample, $search or $collStats, and any that a later server adds.
std::optional<std::string> find_unrepeatable_stage(std::string_view name, Value body) {
  if (!is_repeatable_stage(name)) return std::string(name);
  std::vector<Value> inner;
  if (name == "$facet") inner = bson::elements_of(body);
  if (name == "$lookup" || name == "$unionWith") inner = {body["pipeline"]};
  for (const Value pipeline : inner) {
    for (const auto& [index, stage] : pipeline) {
      if (auto found = find_unrepeatable_stage(stage.first_name(), stage.first())) return found;
    }
  }
  return std::nullopt;
}

}  // namespace

bson::Owned Stage::document() const { return bson::doc(name, body); }

std::string Stage::label() const {
  return shown_as.empty() ? fmt::format("{} (stage {})", name, position) : shown_as;
}

std::vector<Stage> stages_of(Value pipeline) {
  std::vector<Stage> stages;
  for (const auto& [index, stage] : pipeline) {
    stages.push_back({std::string(stage.first_name()), stage.first(), stages.size() + 1});
  }
  return stages;
}

std::vector<Stage> inner_stages(const Stage& stage) {
  std::vector<Stage> inner = stages_of(stage.body["pipeline"]);
  for (Stage& part : inner) part.shown_as = part.name + " in " + stage.label();
  return inner;
}

std::string facet_label(const Stage& facet, std::string_view name) {
  return fmt::format("`{}` in {}", name, facet.label());
}

std::vector<Stage> facet_stages(const Stage& facet, std::string_view name) {
  std::vector<Stage> stages = stages_of(facet.body[name]);
  for (Stage& stage : stages) {
    stage.shown_as = fmt::format("{} of {}", stage.label(), facet_label(facet, name));
  }
  return stages;
}

bson::Owned pipeline_of(std::span<const Stage> stages) {
  bson::ArrayBuilder pipeline;
  for (const Stage& stage : stages) pipeline.add(stage.document());
  return pipeline.finish();
}

std::string pipeline_text(std::span<const Stage> stages) {
  std::string text = "[\n";
  for (const Stage& stage : stages) text += fmt::format("  {},\n", bson::to_text(stage.document()));
  return text + "]";
}

bool is_row_wise(const Stage& stage) { return stage.scope() == Scope::document; }

bool is_join(const Stage& stage) { return stage.scope() == Scope::join; }

bool is_unwound_at_once(std::span<const Stage> from_join) {
  if (from_join.size() < 2 || from_join[1].name != "$unwind") return false;
  const Value unwind = from_join[1].body;
  return field_path(unwind.is(bson::Type::string) ? unwind : unwind["path"]) ==
         from_join[0].body["as"].as_string();
}

bool hides_order_of_matches(std::span<const Stage> from_join) {
  return is_unwound_at_once(from_join) && !from_join[1].body["includeArrayIndex"].present();
}

std::string_view joined_name(const Stage& stage) {
  const Value named = stage.name == "$unionWith" ? Value(stage.body) : stage.body["from"];
  const std::string_view name = (named.is(Type::document) ? named["coll"] : named).as_string();
  return mongo::can_name_a_collection(name) ? name : "";
}

bool must_come_first(const Stage& stage) {
  return !is_repeatable_stage(stage.name) || stage.scope() == Scope::generator ||
         find_operator(stage.body, {"$text"});
}

bool needs_search(const Stage& stage) { return stage.scope() == Scope::search; }

bool passes_documents_through(const Stage& stage) {
  return kind_of_stage(stage.name).outputs == Outputs::some_unchanged;
}

bool gives_one_for_one(const Stage& stage) {
  return kind_of_stage(stage.name).outputs == Outputs::one_for_one;
}

bool is_exclusion(const Stage& stage) {
  if (stage.name != "$project") return false;
  // _id may go against the rest, so it decides only when it stands alone.
  for (const auto& [name, value] : stage.body) {
    if (name != "_id") return excludes(value);
  }
  return excludes(stage.body["_id"]);
}

bool keeps_field(const Stage& stage, std::string_view field) {
  const Value body = stage.body;
  if (passes_documents_through(stage)) return true;
  if (stage.name == "$set" || stage.name == "$addFields") return !names_field(body, field);
  if (stage.name == "$unset") return !lists_field(body, field);
  if (stage.name == "$setWindowFields") return !names_field(body["output"], field);
  if (is_join(stage)) return !lists_field(body["as"], field);
  if (stage.name == "$unwind") {
    return !refers_to(stage, fmt::format("${}", field)) && !lists_field(body["includeArrayIndex"], field);
  }
  if (stage.name != "$project") return false;
  if (names_field(body, field)) return is_flag(body[field]) && body[field].is_truthy();
  return field == "_id" || is_exclusion(stage);
}

bool keeps_sorted_fields(const Stage& stage, Value pattern) {
  for (const Field& key : pattern) {
    if (!keeps_field(stage, top_level(key.name))) return false;
  }
  return true;
}

Value assignments(const Stage& stage) {
  if (stage.name == "$replaceRoot") return stage.body["newRoot"];
  return one_of(stage.name, {"$set", "$addFields", "$project", "$replaceWith"}) ? Value(stage.body) : Value();
}

std::vector<std::string> unset_paths(const Stage& stage) {
  if (!stage.body.is(Type::array)) return {std::string(stage.body.as_string())};
  std::vector<std::string> paths;
  for (const Field& path : stage.body) paths.emplace_back(path.value.as_string());
  return paths;
}

std::vector<bson::Owned> conditions_of(Value query) {
  std::vector<bson::Owned> conditions;
  for (const auto& [name, test] : query) {
    const Value parts = name == "$expr" ? test["$and"] : test;
    if (!one_of(name, {"$and", "$expr"}) || !parts.is(Type::array)) {
      conditions.push_back(bson::doc(name, test));
      continue;
    }
    for (const Field& part : parts) {
      std::ranges::move(
          conditions_of(name == "$expr" ? bson::doc(name, part.value) : bson::Owned(part.value)),
          std::back_inserter(conditions));
    }
  }
  return conditions;
}

bson::Owned query_of(const std::vector<bson::Owned>& conditions) {
  bson::Owned query = bson::doc();
  for (const bson::Owned& condition : conditions) {
    if (query[condition.first_name()].present()) return bson::doc("$and", bson::array_of(conditions));
    query = bson::joined(query, condition);
  }
  return query;
}

bson::Owned take_leading_conditions(std::vector<Stage>& stages,
                                    const std::function<bool(const bson::Owned&)>& test) {
  std::vector<bson::Owned> taken;
  for (Stage& stage : stages) {
    if (!is_row_wise(stage)) break;
    if (stage.name != "$match") continue;
    std::vector<bson::Owned> conditions = conditions_of(stage.body);
    std::ranges::copy_if(conditions, std::back_inserter(taken), test);
    if (std::erase_if(conditions, test) > 0) stage.body = query_of(conditions);
  }
  std::erase_if(stages, [](const Stage& stage) { return stage.name == "$match" && stage.body.empty(); });
  return query_of(taken);
}

std::optional<std::string> field_path(Value expression) {
  const std::string_view text = expression.is(Type::string) ? expression.as_string() : "";
  return text.starts_with('$') && !text.starts_with("$$") ? std::optional(std::string(text.substr(1)))
                                                          : std::nullopt;
}

bool has_position(std::string_view path) {
  const size_t dot = path.find('.');
  if (dot == std::string_view::npos) return false;
  const std::string_view rest = path.substr(dot + 1);
  return top_level(rest).find_first_not_of("0123456789") == std::string_view::npos || has_position(rest);
}

bson::Owned map_children(Value container,
                         const std::function<bson::Owned(std::string_view, Value)>& rewrite) {
  bson::DocumentBuilder children;
  for (const auto& [name, child] : container) children.add(name, rewrite(name, child));
  return {container.type(), std::string(children.finish().bytes())};
}

bson::Owned map_expressions_of_query(bson::Value query,
                                     const std::function<bson::Owned(bson::Value)>& rewrite) {
  if (!query.is_container()) return query;
  return map_children(query, [&](std::string_view name, bson::Value child) -> bson::Owned {
    if (name == "$expr") return rewrite(child);
    const bool logical = query.is(bson::Type::array) || one_of(name, {"$and", "$or", "$nor"});
    return logical ? map_expressions_of_query(child, rewrite) : bson::Owned(child);
  });
}

bool any_field(Value tree, const std::function<bool(const Field&)>& test) {
  for (const Field& field : tree) {
    if (field.name != "$literal" && (test(field) || any_field(field.value, test))) return true;
  }
  return false;
}

std::optional<std::string> find_operator(Value tree, std::initializer_list<std::string_view> names) {
  std::optional<std::string> found;
  any_field(tree, [&](const Field& field) {
    if (one_of(field.name, names)) found = field.name;
    return found.has_value();
  });
  return found;
}

bool is_path_within(std::string_view text, std::string_view path) {
  return text.starts_with(path) && (text.size() == path.size() || text[path.size()] == '.');
}

bool refers_to(const Stage& stage, std::string_view path) {
  return any_field(stage.document(),
                   [&](const Field& field) { return is_path_within(field.value.as_string(), path); });
}

bool sees_whole_document(const Stage& stage) {
  return any_field(stage.document(), [](const Field& field) {
    return one_of(field.value.as_string(), {"$$ROOT", "$$CURRENT"}) || field.name == "$jsonSchema" ||
           field.name == "$redact";
  });
}

bool reads_field(const Stage& stage, const std::string& field) {
  const bool keys_are_paths =
      stage.name == "$match" || stage.name == "$sort" || find_operator(stage.body, {"sortBy"});
  return sees_whole_document(stage) || refers_to(stage, "$" + field) || refers_to(stage, "$$ROOT." + field) ||
         refers_to(stage, "$$CURRENT." + field) || find_operator(stage.body, {"$getField"}) ||
         (is_join(stage) && lists_field(stage.body["localField"], field)) ||
         (keys_are_paths &&
          any_field(stage.body, [&](const Field& path) { return is_path_within(path.name, field); }));
}

std::optional<std::string> find_volatile(const Stage& stage) {
  for (const char* variable : {"$$CLUSTER_TIME", "$$USER_ROLES", "$$SEARCH_META"}) {
    if (refers_to(stage, variable)) return variable;
  }
  if (auto found = find_operator(stage.body, {"$rand", "$sampleRate", "$function", "$accumulator", "$where",
                                              "$currentDate", "$createUUID", "$createObjectId"})) {
    return found;
  }
  if (any_field(stage.body, [](const Field& field) {
        return field.name == "$meta" && field.value.as_string() == "randVal";
      })) {
    return "randVal";
  }
  return find_unrepeatable_stage(stage.name, stage.body);
}

bson::Owned null_if_missing(const bson::Owned& expression) {
  return bson::doc("$ifNull", bson::array({expression, nullptr}));
}

}  // namespace viewtide::plan

#include "plan/clock/instant.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "config/pipeline_ends.h"
#include "plan/delta/steps.h"

namespace viewtide::plan {
namespace {

using bson::doc;
using bson::Owned;
using bson::Value;

// In a query, strings are plain text everywhere but under $expr.
enum class Syntax { expression, query };

// `values` is a document of expressions, by the name of the variable that each replaces.
Owned substituted(Value tree, Value values, Syntax syntax = Syntax::expression) {
  if (syntax == Syntax::expression && tree.is(bson::Type::string) && tree.as_string().starts_with("$$")) {
    const std::string_view path = tree.as_string().substr(2);
    const Value value = values[top_level(path)];
    if (!value.present()) return tree;
    if (path == top_level(path)) return value;
    return doc("$let", doc({{"vars", doc("whole", value)},
                            {"in", fmt::format("$$whole{}", path.substr(path.find('.')))}}));
  }
  if (!tree.is_container() || tree.first_name() == "$literal") return tree;
  return map_children(tree, [&](std::string_view name, Value child) {
    const bool starts_query = one_of(name, {"$match", "restrictSearchWithMatch"});
    return substituted(child, values,
                       starts_query      ? Syntax::query
                       : name == "$expr" ? Syntax::expression
                                         : syntax);
  });
}

void check_not_rebound(const Stage& stage, std::string_view variable) {
  const bool binds = any_field(stage.document(), [&](const bson::Field& field) {
    return one_of(field.name, {"let", "vars"}) ? field.value[variable].present()
                                               : field.name == "as" && field.value.as_string() == variable;
  });
  if (!binds) return;
  throw UsageError(fmt::format("{} may give `{}` another meaning than the clock; rename it there",
                               stage.label(), variable));
}

// The server expands such a view by itself.
void check_joined_views(std::span<const Stage> stages, const Catalog& catalog) {
  for (const auto& name :
       config::joined_collections(pipeline_of(stages), catalog.inputs.front().name.database)) {
    const std::vector<Stage> of_view = catalog.resolve(name).stages;
    for (const Stage& stage : of_view) {
      if (!refers_to(stage, "$$NOW")) continue;
      throw UsageError(
          fmt::format("{} uses $$NOW where Viewtide cannot set it; write the view's stages in the $lookup",
                      stage.label()));
    }
    check_joined_views(of_view, catalog);
  }
}

}  // namespace

std::vector<Stage> at_instant(std::vector<Stage> stages, Value variables, const Catalog& catalog) {
  constexpr size_t kMostBytes = size_t{64} << 10U;
  check_joined_views(stages, catalog);
  Owned values = doc("NOW", kInstant);
  for (const auto& [name, expression] : variables) {
    const Owned value = substituted(expression, values);
    if (value == expression) continue;
    if (value.bytes().size() > kMostBytes) {
      throw UsageError("the `let` option has over 64 KiB of expressions on $$NOW");
    }
    values = bson::with(values, name, value);
    for (const Stage& stage : stages) check_not_rebound(stage, name);
  }
  for (Stage& stage : stages) stage.body = Owned(substituted(stage.document(), values).first());
  return stages;
}

std::string text_with_now(Value expression) {
  return shortened(bson::to_text(substituted(expression, doc(kInstantName, "$$NOW"))), 300);
}

}  // namespace viewtide::plan

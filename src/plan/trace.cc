#include "plan/trace.h"

#include "base/text.h"
#include "plan/plan.h"

namespace viewtide::plan {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Value;

Owned origin_path() { return "$" + std::string(kOriginField); }

Owned without_origin(Value document) {
  return doc("$unsetField", doc({{"field", kOriginField}, {"input", document}}));
}

Owned with_origin(const Owned& document) {
  return doc("$mergeObjects", array({document, doc(kOriginField, origin_path())}));
}

template <typename Rewrite>
Owned map_children(Value container, Rewrite rewrite) {
  bson::DocumentBuilder children;
  for (const auto& [name, child] : container) children.add(name, rewrite(name, child));
  return {container.type(), std::string(children.finish().bytes())};
}

// Takes the origin out of the document wherever an expression uses the document whole.
Owned conceal_in_expression(Value expression) {
  if (one_of(expression.as_string(), {"$$ROOT", "$$CURRENT"})) {
    // `let` can bind CURRENT to something that is not a document.
    const Owned is_document = doc("$eq", array({doc("$type", expression), "object"}));
    return expression.as_string() == "$$ROOT"
               ? without_origin(expression)
               : doc("$cond", array({is_document, without_origin(expression), expression}));
  }
  if (!expression.is_container() || one_of(expression.first_name(), {"$literal", "$const"})) {
    return expression;
  }
  return map_children(expression,
                      [](std::string_view /*name*/, Value child) { return conceal_in_expression(child); });
}

// In a query, strings are plain text everywhere but under $expr.
Owned conceal_in_query(Value query) {
  if (!query.is_container()) return query;
  return map_children(query, [&](std::string_view name, Value child) -> Owned {
    if (name == "$expr") return conceal_in_expression(child);
    const bool logical = query.is(bson::Type::array) || one_of(name, {"$and", "$or", "$nor"});
    return logical ? conceal_in_query(child) : Owned(child);
  });
}

// Anything but a document is passed on as it is, so that $replaceWith refuses it.
Owned replacement_with_origin(Value replacement) {
  const Owned is_document = doc("$eq", array({doc("$type", "$$row"), "object"}));
  return doc("$let", doc({{"vars", doc("row", conceal_in_expression(replacement))},
                          {"in", doc("$cond", array({is_document, with_origin("$$row"), "$$row"}))}}));
}

}  // namespace

void Trace::add(const Stage& stage) {
  if (!hidden_ && keeps_field(stage, "_id")) {
    pipeline_.add(stage.document());
    return;
  }
  if (!hidden_) pipeline_.add(doc("$set", doc(kOriginField, "$_id")));
  hidden_ = true;
  add_hidden(stage);
}

void Trace::add_hidden(const Stage& stage) {
  if (find_operator(stage.document(), {"$redact", "$jsonSchema"})) return add_isolated(stage);
  if (stage.name == "$replaceRoot" || stage.name == "$replaceWith") {
    const Value replacement = stage.name == "$replaceRoot" ? stage.body["newRoot"] : Value(stage.body);
    pipeline_.add(doc("$replaceWith", replacement_with_origin(replacement)));
    return;
  }
  Owned body = stage.name == "$match" ? conceal_in_query(stage.body) : conceal_in_expression(stage.body);
  if (stage.name == "$project" && !is_exclusion(stage)) body = bson::with(body, kOriginField, 1);
  pipeline_.add(doc(stage.name, body));
}

// Runs the stage, unchanged, in a pipeline of its own over the one document. Always right, but slower.
void Trace::add_isolated(const Stage& stage) {
  const Owned alone =
      array({doc("$documents", array({doc()})), doc("$replaceWith", "$$viewtide_input"), stage.document()});
  pipeline_.add(
      doc("$replaceWith", doc({{kOriginField, origin_path()}, {"input", without_origin(Owned("$$ROOT"))}})));
  pipeline_.add(
      doc("$lookup", doc({{"let", doc("viewtide_input", "$input")}, {"pipeline", alone}, {"as", "output"}})));
  pipeline_.add(doc("$unwind", "$output"));
  pipeline_.add(doc("$replaceWith", with_origin("$output")));
}

Owned Trace::finish_with(Value fields) {
  const Owned shape = hidden_ ? bson::joined(doc("_id", origin_path()), conceal_in_expression(fields))
                              : bson::joined(doc("_id", "$_id"), fields);
  return pipeline_.add(doc("$replaceWith", shape)).finish();
}

Owned Trace::finish_with_rows() { return finish_with(doc("row", "$$ROOT")); }

}  // namespace viewtide::plan

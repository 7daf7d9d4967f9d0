#include "plan/rewrite/hidden.h"

#include "base/text.h"
#include "bson/builder.h"
#include "plan/delta/steps.h"

namespace viewtide::plan {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Value;

Owned without_hidden(Value document) {
  return doc("$unsetField", doc({{"field", kOriginField}, {"input", document}}));
}

Owned with_hidden(const Owned& document) {
  return doc("$mergeObjects", array({document, doc(kOriginField, hidden_value())}));
}

// In a query, strings are plain text everywhere but under $expr.
Owned conceal_in_query(Value query) {
  if (!query.is_container()) return query;
  return map_children(query, [&](std::string_view name, Value child) -> Owned {
    if (name == "$expr") return concealing(child);
    const bool logical = query.is(bson::Type::array) || one_of(name, {"$and", "$or", "$nor"});
    return logical ? conceal_in_query(child) : Owned(child);
  });
}

// Anything but a document is passed on as it is, so that $replaceWith refuses it.
Owned replacement_with_hidden(Value replacement) {
  const Owned is_document = doc("$eq", array({doc("$type", "$$row"), "object"}));
  return doc("$let", doc({{"vars", doc("row", concealing(replacement))},
                          {"in", doc("$cond", array({is_document, with_hidden("$$row"), "$$row"}))}}));
}

// Runs the stage, unchanged, in a pipeline of its own over the one document. Always right, but slower.
Owned isolated(const Stage& stage) {
  const Owned alone =
      array({doc("$documents", array({doc()})), doc("$replaceWith", "$$viewtide_input"), stage.document()});
  return array(
      {doc("$replaceWith", doc({{kOriginField, hidden_value()}, {"input", without_hidden(Owned("$$ROOT"))}})),
       doc("$lookup", doc({{"let", doc("viewtide_input", "$input")}, {"pipeline", alone}, {"as", "output"}})),
       doc("$unwind", "$output"), doc("$replaceWith", with_hidden("$output"))});
}

}  // namespace

Owned hidden_value() { return "$" + std::string(kOriginField); }

// Given a plain document, $set would merge it into what the field holds.
Owned set_hidden(const Owned& expression) {
  return doc("$set", doc(kOriginField, doc("$let", doc({{"vars", doc()}, {"in", expression}}))));
}

Owned concealing(Value expression) {
  if (one_of(expression.as_string(), {"$$ROOT", "$$CURRENT"})) {
    // `let` can bind CURRENT to something that is not a document.
    const Owned is_document = doc("$eq", array({doc("$type", expression), "object"}));
    return expression.as_string() == "$$ROOT"
               ? without_hidden(expression)
               : doc("$cond", array({is_document, without_hidden(expression), expression}));
  }
  if (!expression.is_container() || one_of(expression.first_name(), {"$literal", "$const"})) {
    return expression;
  }
  return map_children(expression, [](std::string_view /*name*/, Value child) { return concealing(child); });
}

Owned carrying_hidden(const Stage& stage) {
  if (is_join(stage)) {
    const std::string_view over_row = stage.name == "$lookup" ? "let" : "startWith";
    return array({doc(stage.name, bson::with(stage.body, over_row, concealing(stage.body[over_row])))});
  }
  if (find_operator(stage.document(), {"$redact", "$jsonSchema"})) return isolated(stage);
  if (stage.name == "$replaceRoot" || stage.name == "$replaceWith") {
    return array({doc("$replaceWith", replacement_with_hidden(assignments(stage)))});
  }
  Owned body = stage.name == "$match" ? conceal_in_query(stage.body) : concealing(stage.body);
  if (stage.name == "$project" && !is_exclusion(stage)) body = bson::with(body, kOriginField, 1);
  return array({doc(stage.name, body)});
}

}  // namespace viewtide::plan

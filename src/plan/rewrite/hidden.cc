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

Owned without_hidden(Value document, std::string_view field) {
  return doc("$unsetField", doc({{"field", field}, {"input", document}}));
}

Owned with_hidden(const Owned& document, std::string_view field) {
  return doc("$mergeObjects", array({document, doc(field, hidden_value(field))}));
}

// Anything but a document is passed on as it is, so that $replaceWith refuses it.
Owned replacement_with_hidden(Value replacement, std::string_view field) {
  const Owned is_document = doc("$eq", array({doc("$type", "$$row"), "object"}));
  return doc("$let", doc({{"vars", doc("row", concealing(replacement, field))},
                          {"in", doc("$cond", array({is_document, with_hidden("$$row", field), "$$row"}))}}));
}

// Runs the stage, unchanged, in a pipeline of its own over the one document. Always right, but slower.
Owned isolated(const Stage& stage, std::string_view field) {
  const Owned alone =
      array({doc("$documents", array({doc()})), doc("$replaceWith", "$$viewtide_input"), stage.document()});
  return array(
      {doc("$replaceWith",
           doc({{field, hidden_value(field)}, {"input", without_hidden(Owned("$$ROOT"), field)}})),
       doc("$lookup", doc({{"let", doc("viewtide_input", "$input")}, {"pipeline", alone}, {"as", "output"}})),
       doc("$unwind", "$output"), doc("$replaceWith", with_hidden("$output", field))});
}

}  // namespace

Owned hidden_value(std::string_view field) { return "$" + std::string(field); }

// Given a plain document, $set would merge it into what the field holds.
Owned set_hidden(const Owned& expression, std::string_view field) {
  return doc("$set", doc(field, doc("$let", doc({{"vars", doc()}, {"in", expression}}))));
}

Owned concealing(Value expression, std::string_view field) {
  if (one_of(expression.as_string(), {"$$ROOT", "$$CURRENT"})) {
    // `let` can bind CURRENT to something that is not a document.
    const Owned is_document = doc("$eq", array({doc("$type", expression), "object"}));
    return expression.as_string() == "$$ROOT"
               ? without_hidden(expression, field)
               : doc("$cond", array({is_document, without_hidden(expression, field), expression}));
  }
  if (!expression.is_container() || one_of(expression.first_name(), {"$literal", "$const"})) {
    return expression;
  }
  return map_children(expression,
                      [&](std::string_view /*name*/, Value child) { return concealing(child, field); });
}

Owned carrying_hidden(const Stage& stage, std::string_view field) {
  if (is_join(stage)) {
    const std::string_view over_row = stage.name == "$lookup" ? "let" : "startWith";
    return array(
        {doc(stage.name, bson::with(stage.body, over_row, concealing(stage.body[over_row], field)))});
  }
  if (find_operator(stage.document(), {"$redact", "$jsonSchema"})) return isolated(stage, field);
  if (stage.name == "$replaceRoot" || stage.name == "$replaceWith") {
    return array({doc("$replaceWith", replacement_with_hidden(assignments(stage), field))});
  }
  Owned body = stage.name == "$match"
                   ? map_expressions_of_query(stage.body,
                                              [&](Value expression) { return concealing(expression, field); })
                   : concealing(stage.body, field);
  if (stage.name == "$project" && !is_exclusion(stage)) body = bson::with(body, field, 1);
  return array({doc(stage.name, body)});
}

}  // namespace viewtide::plan

#include "plan/rewrite/trace.h"

#include <fmt/core.h>

#include <utility>

#include "plan/delta/steps.h"
#include "plan/rewrite/hidden.h"

namespace viewtide::plan {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Value;

Owned is_array(std::string_view path) { return doc("$isArray", array({fmt::format("${}", path)})); }

// Whether the two paths lead through different arrays.
Owned are_parallel(std::string_view left, std::string_view right) {
  std::string_view shared = left;
  while (!shared.empty() && !is_path_within(right, shared)) {
    shared = shared.substr(0, shared.find('.') == std::string_view::npos ? 0 : shared.rfind('.'));
  }
  return doc("$and", array({is_array(left), is_array(right),
                            shared.empty() ? Owned() : doc("$not", is_array(shared))}));
}

}  // namespace

void Trace::add(const Stage& stage) {
  if (!order_hidden_ && !keeps_sorted_fields(stage, pattern_)) {
    hide_origin();
    pipeline_.add(set_hidden(doc({{"origin", hidden_value()}, {"order", sorted_values(pattern_)}})));
    order_hidden_ = true;
  }
  if (!keeps_field(stage, "_id")) hide_origin();
  hidden_ ? pipeline_.add_all(carrying_hidden(stage)) : pipeline_.add(stage.document());
}

void Trace::note_order(Value pattern) { pattern_ = pattern; }

void Trace::hide_origin() {
  if (!std::exchange(hidden_, true)) pipeline_.add(doc("$set", doc(kOriginField, "$_id")));
}

Owned Trace::finish_with(Value fields) {
  Owned shape = doc("_id", hidden_ ? hidden_value() : "$_id");
  if (pattern_.present()) shape = bson::with(shape, "order", sorted_values(pattern_));
  if (order_hidden_) {
    shape = doc({{"_id", fmt::format("${}.origin", kOriginField)},
                 {"order", fmt::format("${}.order", kOriginField)}});
  }
  return pipeline_.add(doc("$replaceWith", bson::joined(shape, hidden_ ? concealing(fields) : Owned(fields))))
      .finish();
}

Owned Trace::finish_with_rows() { return finish_with(doc("row", "$$ROOT")); }

Owned sorted_values(Value pattern) {
  Owned values = doc();
  bson::ArrayBuilder clashes;
  for (auto key = pattern.begin(); key != Value::end(); ++key) {
    values = bson::with(values, top_level(key->name), fmt::format("${}", top_level(key->name)));
    for (auto other = key; ++other != Value::end();) clashes.add(are_parallel(key->name, other->name));
  }
  if (clashes.count() == 0) return values;
  const Owned complaint =
      doc("$cond", array({doc("$or", clashes.finish()), "cannot sort by parallel arrays", "1"}));
  return doc("$cond", array({doc("$toInt", complaint), values, nullptr}));
}

}  // namespace viewtide::plan

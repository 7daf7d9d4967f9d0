#include "plan/analysis/split_lookup.h"

#include <fmt/format.h>

#include <algorithm>

#include "plan/analysis/lineage.h"
#include "plan/analysis/variables.h"
#include "plan/delta/steps.h"

namespace viewtide::plan {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Value;

bool is_total(Value expression) {
  const std::string_view name = expression.first_name();
  if (!expression.is_container() || name == "$literal" || !reads_document(expression)) return true;
  if (name.starts_with('$') &&
      !one_of(name, {"$eq", "$ne", "$gt", "$gte", "$lt", "$lte", "$cmp", "$and", "$or", "$not", "$ifNull",
                     "$cond", "$type", "$isArray", "$isNumber"})) {
    return false;
  }
  return std::ranges::all_of(bson::elements_of(expression), is_total);
}

bool reads_instant(Value tree) { return uses_variable(tree, kInstantName) || uses_variable(tree, "NOW"); }

// The array, with the error that $in has for anything else.
Owned searched_array(const Owned& expression) {
  const Owned search = doc("$in", array({nullptr, "$$list"}));
  return doc("$let", doc({{"vars", doc("list", expression)},
                          {"in", doc("$cond", array({search, "$$list", "$$list"}))}}));
}

bool gives_few(const Stage& stage) {
  return stage.name == "$limit" || (stage.name == "$group" && !reads_document(stage.body["_id"]));
}

class LookupSplitter {
 public:
  explicit LookupSplitter(const Stage& lookup)
      : lookup_(lookup), let_(lookup.body["let"]), rest_(inner_stages(lookup)) {}

  std::optional<SplitLookup> split() {
    const bool has_fields = lookup_.body["localField"].present();
    if (has_fields && !(take_field("localField", JoinKey::Any::local_field, split_.local) &&
                        take_field("foreignField", JoinKey::Any::foreign_field, split_.foreign))) {
      return std::nullopt;
    }
    while (!has_fields && !rest_.empty() && !correlated(rest_.front().document())) take_before_key();
    take_equalities();
    if (split_.has_key()) place_key();
    if (!can_run_for_all_rows_at_once() || pairs_multiply()) return std::nullopt;
    split_.meets_every_document =
        !split_.has_key() || (has_lone_key_ && std::ranges::all_of(split_.before_key, never_fails) &&
                              std::ranges::count(rest_, "$limit", &Stage::name) == 0);
    split_.after_key = std::move(rest_);
    return std::move(split_);
  }

 private:
  bool correlated(Value tree) const { return is_correlated(tree, let_); }

  bool take_field(std::string_view option, JoinKey::Any any, SplitLookup::Operands& side) const {
    const std::string_view path = lookup_.body[option].as_string();
    const std::string_view top = top_level(path);
    side.any = fmt::format("${}", top);
    side.key = {any, std::string(path.substr(std::min(path.size(), top.size() + 1)))};
    return !has_position(path);
  }

  void take_before_key() {
    split_.before_key.push_back(std::move(rest_.front()));
    rest_.erase(rest_.begin());
  }

  // From the filters that come next. Their other conditions go before the key where they can.
  void take_equalities() {
    std::vector<Stage> conditions;
    for (; !rest_.empty() && rest_.front().name == "$match"; rest_.erase(rest_.begin())) {
      for (const Owned& condition : conditions_of(rest_.front().body)) {
        conditions.emplace_back(rest_.front()).body = condition;
      }
    }
    const auto is_tied = [&](const Stage& condition) { return correlated(condition.body["$expr"]); };
    const bool has_one_tie = std::ranges::count_if(conditions, is_tied) == 1 && !split_.has_key();
    std::vector<Stage> left;
    for (Stage& condition : conditions) {
      if (take_comparison(condition.body["$expr"], has_one_tie)) continue;
      (!is_tied(condition) && never_fails(condition) ? split_.before_key : left)
          .push_back(std::move(condition));
    }
    has_lone_key_ = has_one_tie && left.empty();
    rest_.insert(rest_.begin(), left.begin(), left.end());
  }

  bool take_comparison(Value expression, bool is_only_tie) {
    const std::string_view name = expression.first_name();
    const std::vector<Value> operands = bson::elements_of(expression.first());
    if ((name != "$eq" && (name != "$in" || !is_only_tie)) || operands.size() != 2 ||
        reads_instant(expression)) {
      return false;
    }
    const bool local_is_first = !reads_document(operands[0]);
    const Value local = operands[local_is_first ? 0 : 1];
    const Value foreign = operands[local_is_first ? 1 : 0];
    if (reads_document(local) || !correlated(local) || !reads_document(foreign) || correlated(foreign)) {
      return false;
    }
    if (name == "$eq") {
      split_.local.exact.emplace_back(local);
      split_.foreign.exact.emplace_back(foreign);
      return true;
    }
    (local_is_first ? split_.local : split_.foreign).any = operands[0];
    SplitLookup::Operands& searched = local_is_first ? split_.foreign : split_.local;
    searched.any = searched_array(operands[1]);
    searched.key.any = JoinKey::Any::elements;
    return true;
  }

  // The server matches as early as it can, and so a stage that can fail should see only matches. Any other is
  // cheaper before the key.
  void place_key() {
    const auto fields = fields_of_expression(split_.foreign.expression());
    const auto keeps_key = [&](const Stage& stage) {
      return fields && is_row_wise(stage) && std::ranges::all_of(*fields, [&](const std::string& field) {
               return keeps_field(stage, field);
             });
    };
    std::vector<Stage>& before = split_.before_key;
    const auto movable = std::find_if_not(before.rbegin(), before.rend(), keeps_key).base();
    const auto failing = std::find_if_not(movable, before.end(), never_fails);
    rest_.insert(rest_.begin(), failing, before.end());
    has_lone_key_ = has_lone_key_ && failing == before.end();
    before.erase(failing, before.end());
    while (!rest_.empty() && keeps_key(rest_.front()) && never_fails(rest_.front()) &&
           !correlated(rest_.front().document())) {
      take_before_key();
    }
  }

  // As rewrite/per_binding.h has them run.
  bool can_run_for_all_rows_at_once() const {
    const auto is_clock_free = [](const Stage& stage) {
      return stage.name == "$match" || !reads_instant(stage.document());
    };
    if (reads_instant(let_) || !std::ranges::all_of(inner_stages(lookup_), is_clock_free)) return false;
    for (auto stage = rest_.begin(); stage != rest_.end(); ++stage) {
      const bool starts_slice =
          stage->name == "$skip" && stage + 1 != rest_.end() && stage[1].name == "$limit";
      const bool counts_by_row = any_field(stage->body, [&](const bson::Field& field) {
        return field.name == "n" && is_count_by_row(*stage, field);
      });
      if (!(is_row_wise(*stage) || starts_slice ||
            one_of(stage->name, {"$lookup", "$sort", "$group", "$limit"})) ||
          find_operator(stage->document(), {"$redact", "$jsonSchema"}) || shadows(stage->body, let_) ||
          counts_by_row) {
        return false;
      }
    }
    return true;
  }

  // The `n` of an accumulator such as $firstN, as opposed to a field of that name.
  bool is_count_by_row(const Stage& stage, const bson::Field& n) const {
    return stage.name == "$group" && stage.body["n"] != n.value &&
           (correlated(n.value) || reads_document(n.value));
  }

  // Without an equality each row meets each joined document. A range meets half of those with its key, which
  // is harmless only where one side has that key once.
  bool pairs_multiply() const {
    if (rest_.empty()) return false;
    if (!split_.has_key()) return std::ranges::none_of(split_.before_key, gives_few);
    const auto is_id = [&](Value operand) {
      const std::string_view text = operand.as_string();
      return (text.starts_with("$$") ? let_[text.substr(2)].as_string() : text) == "$_id";
    };
    for (const SplitLookup::Operands* side : {&split_.local, &split_.foreign}) {
      if ((is_id(side->any) && side->key.path.empty()) || std::ranges::any_of(side->exact, is_id)) {
        return false;
      }
    }
    const auto filters = std::span(rest_.begin(), std::ranges::find(rest_, "$group", &Stage::name));
    return std::ranges::any_of(filters, [&](const Stage& stage) {
      return stage.name == "$match" && any_field(stage.body, [&](const bson::Field& field) {
               return one_of(field.name, {"$lt", "$lte", "$gt", "$gte"}) && correlated(field.value);
             });
    });
  }

  const Stage& lookup_;
  Value let_;
  std::vector<Stage> rest_;
  bool has_lone_key_ = false;  // no condition that we take after the key may come before it on the server
  SplitLookup split_;
};

}  // namespace

Owned SplitLookup::Operands::expression() const {
  // Unlike an array, a document tells a missing value from null.
  bson::DocumentBuilder values;
  for (size_t i = 0; i < exact.size(); ++i) values.add(std::to_string(i), exact[i]);
  return doc({{"exact", exact.empty() ? Owned(nullptr) : values.finish()}, {"any", any}});
}

std::optional<SplitLookup> split_lookup(const Stage& lookup) {
  if (lookup.name != "$lookup" || joined_name(lookup).empty()) return std::nullopt;
  return LookupSplitter(lookup).split();
}

bool never_fails(const Stage& stage) {
  if (stage.name == "$match") {
    return !any_field(stage.body, [](const bson::Field& field) {
      return field.name == "$where" || (field.name == "$expr" && !is_total(field.value));
    });
  }
  if (one_of(stage.name, {"$project", "$set", "$addFields"})) return is_total(stage.body);
  return one_of(stage.name, {"$unset", "$unwind", "$sort"});
}

}  // namespace viewtide::plan

#include "plan/delta/groups.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "bson/shell_parser.h"
#include "plan/accumulator_table.h"
#include "plan/rewrite/summary.h"
#include "plan/rewrite/trace.h"

namespace viewtide::plan {
namespace {

using bson::doc;
using bson::Owned;
using bson::Value;

bool is_lone_field(Value key) {
  return key.is(bson::Type::document) && key.count() == 1 && !key.first_name().starts_with('$');
}

Owned with_size_as(Value tree, const std::string& path, const Owned& replacement) {
  const Value sized = tree["$size"];
  if (field_path(sized.is(bson::Type::array) ? sized.first() : sized) == path) return replacement;
  if (!tree.is_container() || tree.first_name() == "$literal") return tree;
  return map_children(
      tree, [&](std::string_view /*name*/, Value child) { return with_size_as(child, path, replacement); });
}

bool rewrite_if_only_counted(const std::string& field, std::span<Stage> rest) {
  for (size_t i = 0; i < rest.size(); ++i) {
    const Stage& stage = rest[i];
    if (stage.name == "$unionWith" || is_join(stage) ||
        reads_field({stage.name, with_size_as(stage.body, field, "")}, field)) {
      return false;
    }
    if (keeps_field(stage, field)) continue;
    if (!discards(stage, field)) return false;
    for (Stage& counting : rest.first(i + 1)) counting.body = with_size_as(counting.body, field, "$" + field);
    return true;
  }
  return false;
}

// The server computes each distinct expression once.
class Arguments {
 public:
  explicit Arguments(Value key) { evaluated_.add("key", key); }

  std::string field_for(Value expression) {
    const auto [entry, added] = fields_.emplace(bson::pack(expression), std::to_string(fields_.size()));
    if (added) evaluated_.add(entry->second, expression);
    return entry->second;
  }

  Owned finish() { return evaluated_.finish(); }

 private:
  bson::DocumentBuilder evaluated_;
  std::map<std::string, std::string> fields_;
};

// Any other `n` is for the server to evaluate, or to refuse.
bool is_plain_count(Value n) {
  return n.is_number() && n.as_int64() > 0 && bson::ordered_key(n) == bson::ordered_key(Owned(n.as_int64()));
}

std::optional<Accumulator> plan_accumulator(const bson::Field& output, const Catalog& catalog,
                                            Arguments& arguments) {
  const auto form = kind_of_accumulator(output.value.first_name());
  const Value call = output.value.first();
  if (!form || (form->takes_n && !is_plain_count(call["n"]))) return std::nullopt;

  Accumulator accumulator{.field = std::string(output.name),
                          .name = std::string(form->name),
                          .is_collated = form->order == MemberOrder::for_ties && catalog.collation.present()};
  // Which of several equal values it keeps depends on all that it has been given.
  if (accumulator.is_collated && form->name == "$maxN") return std::nullopt;
  Owned argument = form->argument.empty() ? call : call[form->argument];
  if (!form->check.empty()) {
    argument = doc("$let", doc({{"vars", doc("value", argument)}, {"in", bson::parse_value(form->check)}}));
  }
  if (form->name == "$count") {
    accumulator.constant = 1;
  } else if (argument.is_number()) {
    accumulator.constant = argument;
  } else {
    accumulator.argument = arguments.field_for(argument);
  }
  if (form->takes_n) accumulator.most = call["n"].as_int64();

  if (form->argument == "output") {
    accumulator.sort_by = call["sortBy"];
    accumulator.sort_argument = arguments.field_for(sorted_values(call["sortBy"]));
  }
  return accumulator;
}

}  // namespace

std::optional<PlannedGroup> plan_group(const Stage& stage, std::span<Stage> rest, const Catalog& catalog) {
  const Value key = stage.body["_id"];
  Group group{.lone_key_field = is_lone_field(key) ? std::string(key.first_name()) : "",
              .spells_key = catalog.collation.present()};
  if (group.spells_key) group.accumulators.push_back({.field = "_id", .name = "$first"});
  Arguments arguments(key);
  for (const bson::Field& output : stage.body) {
    if (output.name == "_id") continue;
    auto accumulator = plan_accumulator(output, catalog, arguments);
    if (!accumulator) return std::nullopt;
    group.accumulators.push_back(std::move(*accumulator));
  }
  for (Accumulator& accumulator : group.accumulators) {
    accumulator.only_counted =
        accumulator.name == "$addToSet" && rewrite_if_only_counted(accumulator.field, rest);
  }
  return PlannedGroup{std::move(group), arguments.finish()};
}

Owned folded_key(Value key) {
  return is_lone_field(key) ? doc(key.first_name(), null_if_missing(key.first())) : null_if_missing(key);
}

}  // namespace viewtide::plan

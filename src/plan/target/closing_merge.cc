#include "plan/target/closing_merge.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "bson/print.h"
#include "plan/analysis/paths_read.h"
#include "plan/analysis/row_shape.h"
#include "plan/target/ownership.h"

namespace viewtide::plan {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Value;
using WhenMatched = ClosingMerge::WhenMatched;

constexpr std::string_view kNewRow = "$$new";

[[noreturn]] void refuse_merge(const config::View& view, std::string_view reason) {
  throw UsageError(fmt::format("{}: {}", view.defined_at, reason));
}

// `replace` gives a missing value for a string that is to stay.
Owned with_references(Value expression, const std::function<Owned(std::string_view)>& replace) {
  if (expression.is(bson::Type::string)) {
    const Owned replaced = replace(expression.as_string());
    return replaced.present() ? replaced : Owned(expression);
  }
  if (!expression.is_container() || expression.first_name() == "$literal") return expression;
  return map_children(
      expression, [&](std::string_view /*name*/, Value child) { return with_references(child, replace); });
}

// A later stage sees what an earlier one has set.
void add_assignments(const config::View& view, std::vector<Assignment> later, std::vector<Assignment>& all) {
  constexpr size_t kLargestExpression = size_t{1} << 20U;
  if (all.size() + later.size() > kMostOwnedPaths) {
    refuse_merge(view, "`whenMatched` sets more than 10000 paths");
  }
  size_t copied = 0;
  for (Assignment& assignment : later) {
    assignment.value = with_references(assignment.value, [&](std::string_view text) {
      const auto earlier =
          text.starts_with('$') ? std::ranges::find(all, text.substr(1), &Assignment::path) : all.end();
      if (earlier == all.end()) return Owned();
      copied += earlier->value.bytes().size();
      if (copied > kLargestExpression) {
        refuse_merge(
            view, "the stages of `whenMatched` build on each other too often; move them before the $merge");
      }
      return earlier->value;
    });
  }
  for (Assignment& assignment : later) {
    std::erase_if(all,
                  [&](const Assignment& earlier) { return is_path_within(earlier.path, assignment.path); });
    if (std::ranges::any_of(
            all, [&](const Assignment& earlier) { return is_path_within(assignment.path, earlier.path); })) {
      refuse_merge(view,
                   fmt::format("`whenMatched` sets `{}` inside a field that it has set whole; set that field "
                               "once, before the $merge",
                               assignment.path));
    }
    all.push_back(std::move(assignment));
  }
}

// { stats: { $mergeObjects: ['$stats', { n: ... }] } } sets `stats.n`, and does not build on what is stored.
std::vector<Assignment> spread_merges(const config::View& view, std::vector<Assignment> assignments) {
  std::vector<Assignment> spread;
  for (Assignment& assignment : assignments) {
    const std::vector<Value> parts = bson::elements_of(assignment.value["$mergeObjects"]);
    const Owned stored = "$" + assignment.path;
    Owned fields;
    if (parts.size() == 2 && (parts[0] == stored || parts[0] == doc("$ifNull", array({stored, doc()})))) {
      fields = parts[1];
    }
    if (const std::string from(fields.as_string()); from.starts_with("$$new.")) {
      fields = doc();
      const auto names = RowShape::of(stages_of(view.pipeline)).fields_in(from.substr(kNewRow.size() + 1));
      for (const std::string& name : names) fields = bson::with(fields, name, joined_path(from, name));
    }
    if (!fields.is(bson::Type::document) || fields.empty() || fields.first_name().starts_with('$')) {
      spread.push_back(std::move(assignment));
      continue;
    }
    for (const auto& [name, value] : fields) spread.push_back({joined_path(assignment.path, name), value});
  }
  return spread;
}

std::vector<Assignment> assignments_in(const config::View& view, Value pipeline) {
  std::vector<Assignment> all;
  for (const Stage& stage : stages_of(pipeline)) {
    std::vector<Assignment> later;
    if (stage.name == "$set" || stage.name == "$addFields") {
      later = spread_merges(view, flatten(stage.body));
    } else if (stage.name == "$unset") {
      for (const std::string& path : unset_paths(stage)) later.push_back({path, "$$REMOVE"});
    } else {
      refuse_with_pipeline(
          view,
          fmt::format("`whenMatched` has {}, so which fields it writes depends on the stored "
                      "document. Compute them in the pipeline, and merge those",
                      stage.name),
          stages_of(view.pipeline), doc("whenMatched", "merge"));
    }
    add_assignments(view, std::move(later), all);
  }
  return all;
}

Paths paths_of(const std::vector<Assignment>& assignments) {
  Paths paths;
  for (const Assignment& assignment : assignments) paths.insert(assignment.path);
  return paths;
}

bool reads_any(Value expression, const Paths& paths) {
  return !overlapping(paths_read_by_expression(expression), paths).empty();
}

// { $add: ['$total', '$$new.total'] } becomes '$$new.total'.
Owned without_stored(Value expression, const Paths& stored) {
  if (!expression.is_container() || !reads_any(expression, stored)) return expression;
  const std::string_view name = expression.first_name();
  const auto simplified = [&](std::string_view /*name*/, Value child) {
    return without_stored(child, stored);
  };
  if (!expression.first().is(bson::Type::array) ||
      !one_of(name, {"$add", "$sum", "$max", "$min", "$concatArrays", "$setUnion", "$ifNull"})) {
    return map_children(expression, simplified);
  }
  std::vector<Owned> operands;
  for (const bson::Field& operand : expression.first()) {
    // Not if it has nothing of the new row either, as { $ifNull: ['$total', 0] } has not.
    if (!reads_any(operand.value, stored) || refers_to({"$set", operand.value}, kNewRow)) {
      operands.push_back(without_stored(operand.value, stored));
    }
  }
  return operands.size() == 1 ? operands.front() : doc(name, bson::array_of(operands));
}

bool picks_recent_documents(const Owned& condition) {
  return refers_to({"$match", condition}, "$$NOW") || any_field(condition, [](const bson::Field& field) {
           const bson::Type type = field.value.type();
           const bool is_time =
               type == bson::Type::date || type == bson::Type::object_id || type == bson::Type::timestamp;
           return is_time && one_of(field.name, {"$gt", "$gte", "$lt", "$lte", "0", "1"});
         });
}

Owned as_when_matched(const std::vector<Assignment>& assignments) {
  bson::DocumentBuilder fields;
  for (const auto& [path, value] : assignments) fields.add(path, value);
  return doc("whenMatched", array({doc("$set", fields.finish())}));
}

[[noreturn]] void refuse_adding_to_stored(const config::View& view,
                                          const std::vector<Assignment>& assignments) {
  const Paths stored = paths_of(assignments);
  std::vector<Stage> stages = stages_of(view.pipeline);
  // With no group, several rows may be meant for one document.
  bool is_sound = !std::ranges::all_of(stages, is_per_document);
  std::vector<std::string> culprits;
  std::vector<Assignment> mended = assignments;
  for (Assignment& assignment : mended) {
    if (reads_any(assignment.value, stored)) {
      culprits.push_back(assignment.path);
      assignment.value = without_stored(assignment.value, stored);
      is_sound = is_sound && refers_to({"$set", assignment.value}, kNewRow);
    }
    is_sound = is_sound && paths_read_by_expression(assignment.value).empty();
  }
  const std::string reason = fmt::format(
      "`whenMatched` builds {} on the stored value, so it counts twice when it is repeated, and never "
      "sees a delete. Compute the whole value from all documents, with no filter that picks only the "
      "new ones; Viewtide still reads only what has changed. If old documents leave the source, add "
      "`freeze_after`",
      quoted_list(culprits));
  if (!is_sound) {
    refuse_merge(view, reason + ". If the application writes it too, give the view a field of its own");
  }
  const Owned filter = take_leading_conditions(stages, picks_recent_documents);
  const std::string left_out = fmt::format(
      ". The filter {} is left out below; keep it if it has another purpose", bson::to_brief_text(filter));
  refuse_with_pipeline(view, reason + (filter.empty() ? "" : left_out), stages, as_when_matched(mended));
}

[[noreturn]] void refuse_reading_stored(const config::View& view, std::vector<Assignment> assignments,
                                        const Paths& read) {
  for (Assignment& assignment : assignments) {
    assignment.value = with_references(assignment.value, [](std::string_view text) {
      return field_path(Owned(text)) ? Owned(fmt::format("$$new.stored.{}", text.substr(1))) : Owned();
    });
  }
  bson::DocumentBuilder variables;
  bson::ArrayBuilder equalities;
  for (size_t i = 0; i < view.key.size(); ++i) {
    variables.add(fmt::format("key{}", i), "$" + view.key[i]);
    equalities.add(doc("$eq", array({"$" + view.key[i], fmt::format("$$key{}", i)})));
  }
  const Owned join =
      view.key.size() == 1
          ? doc({{"localField", view.key.front()}, {"foreignField", view.key.front()}})
          : doc({{"let", variables.finish()},
                 {"pipeline", array({doc("$match", doc("$expr", doc("$and", equalities.finish())))})}});
  std::vector<Stage> stages = stages_of(view.pipeline);
  stages.push_back(
      {"$lookup", bson::with(bson::joined(doc("from", view.target.collection), join), "as", "stored")});
  stages.push_back({"$unwind", "$stored"});
  refuse_with_pipeline(
      view,
      fmt::format("`whenMatched` reads {} of the stored document, and a change of that would go "
                  "unseen. Join the target, so that it is followed",
                  quoted_list({read.begin(), read.end()})),
      stages, as_when_matched(assignments));
}

void check_reads_only_new_row(const config::View& view, const std::vector<Assignment>& assignments) {
  Paths read;
  for (const Assignment& assignment : assignments) read.merge(paths_read_by_expression(assignment.value));
  if (!overlapping(read, paths_of(assignments)).empty()) refuse_adding_to_stored(view, assignments);
  if (!read.empty()) refuse_reading_stored(view, assignments, read);
}

// Plain paths keep the expression open to the planner's analyses. That is safe unless it binds a variable
// itself.
Owned over_row(Value expression, Value variables) {
  if (find_operator(array({expression}), {"vars", "as", "initialValue"})) {
    Owned used = doc();
    for (const auto& [name, value] : variables) {
      if (refers_to({"$set", expression}, fmt::format("$${}", name))) used = bson::with(used, name, value);
    }
    return doc("$let", doc({{"vars", used}, {"in", expression}}));
  }
  return with_references(expression, [&](std::string_view text) -> Owned {
    const std::string_view name = text.starts_with("$$") ? top_level(text.substr(2)) : "";
    const Value bound = variables[name];
    const std::string_view rest = text.substr(std::min(text.size(), name.size() + 3));
    if (!bound.present() || rest.empty()) return bound;
    if (bound.as_string() == "$$ROOT") return fmt::format("${}", rest);
    if (bound.as_string().starts_with('$')) return joined_path(bound.as_string(), rest);
    return doc("$let", doc({{"vars", doc(name, bound)}, {"in", text}}));
  });
}

// It would remove the path from every document.
void check_rows_can_have(const config::View& view, const std::vector<Assignment>& assignments) {
  const RowShape shape = RowShape::of(stages_of(view.pipeline));
  for (const auto& [path, value] : assignments) {
    const auto copied = field_path(value);
    if (!copied || !shape.is_listed() || overlaps(shape.computed, *copied) || overlaps(shape.kept, *copied)) {
      continue;
    }
    refuse_merge(view, fmt::format("`whenMatched` sets `{}` from `{}`, which no row has; check its spelling",
                                   path, *copied));
  }
}

WhenMatched read_when_matched(const config::View& view, Value merge) {
  const Value matched = merge["whenMatched"];
  if (matched.is(bson::Type::array)) {
    const std::vector<Stage> stages = stages_of(matched);
    const bool is_root = stages.size() == 1 && one_of(stages.front().name, {"$replaceWith", "$replaceRoot"});
    const Value root = is_root ? assignments(stages.front()) : Value();
    if (root.as_string() == kNewRow) return WhenMatched::replace;
    return root == doc("$mergeObjects", array({"$$ROOT", kNewRow})) ? WhenMatched::merge : WhenMatched::set;
  }
  if (!matched.present() || matched.as_string() == "merge") return WhenMatched::merge;
  if (matched.as_string() == "replace") return WhenMatched::replace;
  refuse_with_pipeline(
      view,
      fmt::format(
          "with whenMatched: {}, what the target holds depends on when the job ran, which cannot be "
          "replayed. Have the pipeline compute the value that should stay, as $min does for a first date. "
          "With when_absent = \"keep\", a row also outlives its documents",
          bson::to_brief_text(matched)),
      stages_of(view.pipeline), doc("whenMatched", "merge"));
}

}  // namespace

ClosingMerge ClosingMerge::of(const config::View& view) {
  const Value merge = view.closing["$merge"];
  if (!merge.present()) return {};
  const std::vector<std::string_view> known{"into", "on", "let", "whenMatched", "whenNotMatched"};
  for (const bson::Field& option : merge) {
    if (one_of(option.name, known)) continue;
    refuse_merge(view, fmt::format("$merge has no option `{}`; the nearest is `{}`",
                                   shortened(option.name, 40), nearest(option.name, known)));
  }
  const Value unmatched = merge["whenNotMatched"];
  ClosingMerge closing{read_when_matched(view, merge),
                       !unmatched.present() || unmatched.as_string() == "insert"};
  if (!closing.inserts && unmatched.as_string() != "discard") {
    refuse_with_pipeline(
        view,
        fmt::format("whenNotMatched: {} would stop the view half way through a refresh. With "
                    "'discard', a document gets its fields as soon as it is inserted",
                    bson::to_brief_text(unmatched)),
        stages_of(view.pipeline), doc("whenNotMatched", "discard"));
  }
  if (closing.when_matched != WhenMatched::set) return closing;
  closing.assignments = assignments_in(view, merge["whenMatched"]);
  check_reads_only_new_row(view, closing.assignments);
  const Owned variables =
      merge["let"]["new"].present() ? Owned(merge["let"]) : bson::with(merge["let"], "new", "$$ROOT");
  for (Assignment& assignment : closing.assignments) assignment.value = over_row(assignment.value, variables);
  check_rows_can_have(view, closing.assignments);
  return closing;
}

void refuse_with_pipeline(const config::View& view, std::string_view reason, std::vector<Stage> stages,
                          Value changes) {
  Owned merge = view.closing["$merge"];
  if (!merge.is(bson::Type::document)) {
    const auto& [database, collection] = view.target;
    merge = doc("into", database == view.source.database ? Owned(collection)
                                                         : doc({{"db", database}, {"coll", collection}}));
  }
  for (const auto& [name, value] : changes) merge = bson::with(merge, name, value);
  if (!merge["whenMatched"].is(bson::Type::array)) merge = bson::with(merge, "let", {});
  stages.push_back({"$merge", merge});
  refuse_merge(view, fmt::format("{}. Use this pipeline instead:\n\n{}", reason, pipeline_text(stages)));
}

}  // namespace viewtide::plan

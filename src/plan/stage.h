#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bson/value.h"
#include "plan/stage_table.h"

// Questions about single stages and expressions. An answer errs toward the cautious side.
namespace viewtide::plan {

// The server's limit for one pipeline. Planning takes the square of the number.
constexpr size_t kMostStages = 1000;

struct Stage {
  std::string name;  // "$match"
  bson::Owned body;
  size_t position = 0;  // in the user's pipeline, from 1

  std::string shown_as;  // for one that stands for another stage, or comes from elsewhere

  Scope scope() const { return kind_of_stage(name).scope; }
  bson::Owned document() const;
  // "$match (stage 1)"
  std::string label() const;
};

std::vector<Stage> stages_of(bson::Value pipeline);
// Those of a $lookup's or a $unionWith's own pipeline, labelled as such.
std::vector<Stage> inner_stages(const Stage& stage);
// Those of one of a $facet's pipelines, and what messages call that.
std::vector<Stage> facet_stages(const Stage& facet, std::string_view name);
std::string facet_label(const Stage& facet, std::string_view name);
bson::Owned pipeline_of(std::span<const Stage> stages);
// For a message: a stage to a line, as it can be pasted.
std::string pipeline_text(std::span<const Stage> stages);

// What the stage makes of a document depends on that document alone.
bool is_row_wise(const Stage& stage);
// $lookup or $graphLookup.
bool is_join(const Stage& stage);
inline bool is_per_document(const Stage& stage) { return is_row_wise(stage) || is_join(stage); }
// Whether the stages start with a join and an $unwind of all that it gives. The server then never builds the
// array, which may be too large for a document, so no stage of ours may come between the two.
bool is_unwound_at_once(std::span<const Stage> from_join);
// That, and the $unwind does not number the matches.
bool hides_order_of_matches(std::span<const Stage> from_join);
// The collection that a join or a $unionWith names. Empty if it has only a pipeline, or none can have the
// name.
std::string_view joined_name(const Stage& stage);
// The stage is a source of its own, such as $geoNear, $search or a $match with $text.
bool must_come_first(const Stage& stage);
// It runs only on a deployment with search.
bool needs_search(const Stage& stage);
// The stage only drops or reorders documents.
bool passes_documents_through(const Stage& stage);
// The stage gives exactly one document for each that it takes.
bool gives_one_for_one(const Stage& stage);

// A $project that lists what to leave out, not what to keep.
bool is_exclusion(const Stage& stage);
// Whether a top-level field leaves the stage exactly as it came in.
bool keeps_field(const Stage& stage, std::string_view field);
// The same for all that a pattern of $sort goes by.
bool keeps_sorted_fields(const Stage& stage, bson::Value pattern);

// The document in which the stage lists top-level fields with their expressions, if it has one.
bson::Value assignments(const Stage& stage);

// What an $unset lists.
std::vector<std::string> unset_paths(const Stage& stage);

// The one-field queries that must all hold for a query to match, with each $and taken apart, also under
// $expr.
std::vector<bson::Owned> conditions_of(bson::Value query);
// The other way.
bson::Owned query_of(const std::vector<bson::Owned>& conditions);

// Takes the conditions that pass the test out of the filters before any grouping, and returns them as a
// query.
bson::Owned take_leading_conditions(std::vector<Stage>& stages,
                                    const std::function<bool(const bson::Owned&)>& test);

// "a.b" for the expression "$a.b". Nothing for any other kind of expression.
std::optional<std::string> field_path(bson::Value expression);
// The expression, but null where it would give a missing value.
bson::Owned null_if_missing(const bson::Owned& expression);
// "a" for "a.b".
inline std::string_view top_level(std::string_view path) { return path.substr(0, path.find('.')); }

// Whether a part of the path after the first is a number, which can mean a position in an array.
bool has_position(std::string_view path);

// The container with each child replaced by `rewrite(name, child)`.
bson::Owned map_children(bson::Value container,
                         const std::function<bson::Owned(std::string_view, bson::Value)>& rewrite);
// The query with what is under each $expr rewritten. Everywhere else in it, strings are plain text.
bson::Owned map_expressions_of_query(bson::Value query,
                                     const std::function<bson::Owned(bson::Value)>& rewrite);

// Whether any field at any depth passes the test. Constants under $literal are passed over.
bool any_field(bson::Value tree, const std::function<bool(const bson::Field&)>& test);
// The first of `names` that is the name of a field at any depth.
std::optional<std::string> find_operator(bson::Value tree, std::initializer_list<std::string_view> names);
// Whether `text` is `path`, or a path below it.
bool is_path_within(std::string_view text, std::string_view path);
// Whether any string in the stage is `path`, such as "$$NOW" or "$total", or a path below it.
bool refers_to(const Stage& stage, std::string_view path);
// Whether the stage can see fields that it does not name.
bool sees_whole_document(const Stage& stage);

// Whether the stage may look at a top-level field.
bool reads_field(const Stage& stage, const std::string& field);
// The part of a stage, if any, that can give another result over the same data at one instant, such as
// "$rand".
std::optional<std::string> find_volatile(const Stage& stage);

}  // namespace viewtide::plan

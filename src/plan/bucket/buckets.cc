#include "plan/bucket/buckets.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "plan/analysis/key_parts.h"
#include "plan/analysis/lineage.h"

namespace viewtide::plan {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Value;

bool is_keyed(const Stage& stage) { return stage.name == "$group" || stage.name == "$setWindowFields"; }

size_t find_keyed_stage(std::span<const Stage> stages) {
  const size_t keyed = std::ranges::find_if(stages, is_keyed) - stages.begin();
  for (size_t i = 0; i < stages.size(); ++i) {
    if (i != keyed && !is_row_wise(stages[i]) && stages[i].name != "$sort") {
      throw UsageError(fmt::format("{} reaches beyond one bucket", stages[i].label()));
    }
    if (const auto found = find_operator(stages[i].body, {"$text", "$meta"})) {
      throw UsageError(fmt::format("{} uses {}, which needs a query over the whole collection",
                                   stages[i].label(), *found));
    }
  }
  if (keyed == stages.size()) throw UsageError("it has no $group or $setWindowFields to make buckets of");
  return keyed;
}

std::string find_in_target(const bson::Field& part, std::span<const Stage> from_keyed,
                           std::span<const std::string> row_key) {
  if (auto path = find_in_rows(part, from_keyed, row_key)) return std::move(*path);
  throw UsageError(fmt::format(
      "a row of the target cannot be traced to its bucket, since no field of it holds {} of {} unchanged, "
      "so the rows of an emptied bucket could not be found. Keep that value in a field",
      bson::to_brief_text(part.value), from_keyed.front().label()));
}

template <typename Drop>
std::vector<Stage> without(std::span<const Stage> stages, Drop drop) {
  std::vector<Stage> kept(stages.begin(), stages.end());
  std::erase_if(kept, drop);
  return kept;
}

bool drops_documents(const Stage& stage) { return stage.name == "$match" || stage.name == "$redact"; }

// Straight from the source's fields where the key can be written over them, since then no other stage can
// fail.
void plan_candidates(std::span<const Stage> before, std::span<const Owned> over_source, BucketPlan& buckets) {
  if (std::ranges::all_of(over_source, &Value::present)) {
    bson::ArrayBuilder key;
    for (const Owned& component : over_source) key.add(null_if_missing(component));
    buckets.to_candidates = array();
    buckets.candidate_key = key.finish();
    return;
  }
  std::vector<Stage> stages = without(before, drops_documents);
  for (Stage& stage : stages) {
    if (stage.name != "$unwind") continue;
    stage.body = bson::with(stage.body.is(bson::Type::string) ? doc("path", stage.body) : stage.body,
                            "preserveNullAndEmptyArrays", true);
  }
  buckets.to_candidates = pipeline_of(stages);
  buckets.candidate_key = buckets.key;
}

// Buckets are written apart, so $merge would let one overwrite another's row in silence.
void check_rows_stay_in_buckets(const BucketPlan& buckets, std::span<const Stage> stages,
                                std::span<const std::string> row_key) {
  const auto keeps_documents_apart = [](const Stage& stage) {
    return stage.name != "$unwind" && keeps_field(stage, "_id");
  };
  if (one_of("_id", row_key) && std::ranges::all_of(stages, keeps_documents_apart)) return;
  for (const Component& component : buckets.components) {
    if (is_in_key(component.target_path, row_key)) continue;
    throw UsageError(
        fmt::format("rows of two buckets could have the same key; add `{}` to `key`", component.target_path));
  }
}

}  // namespace

Owned BucketPlan::row_key() const {
  bson::ArrayBuilder parts;
  for (const Component& component : components) {
    parts.add(null_if_missing("$" + component.target_path));
  }
  return parts.finish();
}

Owned BucketPlan::ends_after(Value bucket_key, Date cutoff) const {
  if (!period) return true;
  const Owned end = doc("$ifNull", array({period->end_of(bucket_key), Date::max()}));
  return doc("$gt", array({end, cutoff}));
}

std::optional<Period> period_of_groups(std::span<const Stage> stages) {
  const auto group = std::ranges::find(stages, "$group", &Stage::name);
  if (group == stages.end()) return std::nullopt;
  std::vector<Owned> over_source;
  for (const bson::Field& part : key_parts_of(*group)) {
    const Traced traced = trace_back(part.value, {stages.begin(), group});
    over_source.push_back(traced.unwound ? Owned() : traced.expression);
  }
  return find_period(over_source);
}

BucketPlan cut_into_buckets(std::span<const Stage> stages, std::span<const std::string> row_key) {
  const size_t keyed = find_keyed_stage(stages);
  const auto before = stages.first(keyed);
  const auto rest = stages.subspan(keyed);
  const bool grouping = rest.front().name == "$group";
  if (one_of("_id", row_key) && !gives_id(stages)) {
    throw UsageError(
        "its rows have no _id for $merge to go by; set `key` to the fields that tell them apart");
  }

  BucketPlan buckets{.before = pipeline_of(before), .rest = pipeline_of(rest), .grouping = grouping};
  buckets.key_inputs.emplace();
  bson::ArrayBuilder key;
  std::vector<Owned> over_source;
  for (const bson::Field& part : key_parts_of(rest.front())) {
    Component& component = buckets.components.emplace_back(
        Component{.name = std::string(part.name), .target_path = find_in_target(part, rest, row_key)});
    const auto [traced, unwound, queryable] = trace_back(part.value, before);
    component.unwound = unwound;
    if (queryable) component.source_path = field_path(traced).value_or("");
    over_source.push_back(component.unwound ? Owned() : traced);
    if (!traced.present()) buckets.key_inputs.reset();
    if (buckets.key_inputs) std::ranges::move(paths_in(traced), std::back_inserter(*buckets.key_inputs));
    key.add(null_if_missing(part.value));
  }
  buckets.key = key.finish();
  buckets.period = find_period(over_source);

  std::vector<Stage> deciding = without(before, [](const Stage& stage) { return stage.name == "$sort"; });
  buckets.to_members = pipeline_of(deciding);
  plan_candidates(deciding, over_source, buckets);
  check_rows_stay_in_buckets(buckets, stages, row_key);
  deciding.push_back({"$replaceWith", buckets.key});
  if (const auto fields = fields_read(deciding)) {
    buckets.deciding_fields.assign(fields->begin(), fields->end());
  }

  const auto keeps_every_row = [](const Stage& stage) {
    return !drops_documents(stage) && stage.name != "$unwind";
  };
  const auto keeps_id = [](const Stage& stage) { return keeps_field(stage, "_id"); };
  buckets.one_row_per_group = grouping && std::ranges::equal(row_key, std::array{"_id"}) &&
                              std::ranges::all_of(rest.subspan(1), keeps_every_row) &&
                              std::ranges::all_of(rest.subspan(1), keeps_id);
  buckets.id_is_components = grouping && !buckets.components.empty() &&
                             !buckets.components.front().name.empty() &&
                             buckets.components.size() == rest.front().body["_id"].count() &&
                             std::ranges::all_of(rest.subspan(1), keeps_id);
  return buckets;
}

}  // namespace viewtide::plan

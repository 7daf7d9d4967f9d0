#include "plan/bucket/selection.h"

#include <algorithm>
#include <map>

#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "mongo/filters.h"

namespace viewtide::plan {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Type;
using bson::Value;
using Keys = std::vector<std::vector<Value>>;

// A query looks into arrays, and an expression does not, so they agree only on other values. An unwound array
// gives null in more ways than a query for null knows.
bool can_be_queried(Value value, bool unwound) {
  return !value.is(Type::array) && !(unwound && value.is(Type::null));
}

// `path` has one of the keys' values of a component. Missing if no filter can say so.
Owned component_filter(const std::string& path, const Keys& keys, size_t component, bool unwound) {
  std::map<std::string, Value> distinct;
  for (const auto& key : keys) {
    if (path.empty() || !can_be_queried(key.at(component), unwound)) return {};
    distinct.emplace(bson::ordered_key(key[component]), key[component]);
  }
  std::vector<Value> values;
  values.reserve(distinct.size());
  for (const auto& [order, value] : distinct) values.push_back(value);
  const Owned listed = mongo::equals_any(path, values);
  // A key takes `undefined` for null, and from 8.0 a query does not.
  const bool has_null = distinct.contains(bson::ordered_key(bson::kNull));
  return has_null ? doc("$or", array({listed, doc(path, doc("$type", "undefined"))})) : listed;
}

Owned all_of(bson::ArrayBuilder& conditions) {
  return conditions.count() == 0 ? doc() : doc("$and", conditions.finish());
}

// Missing for a date that is too far off to have bounds.
Owned period_filter(const plan::Period& period, const Bucket& bucket) {
  if (!bucket.start || !bucket.end) {
    return bson::elements_of(bucket.key).at(period.component).is_nullish()
               ? doc(period.field, doc("$not", doc("$gte", Date::min())))
               : Owned();
  }
  return doc(period.field,
             doc({{"$gte", *bucket.start - bucket.slack}, {"$lt", *bucket.end + bucket.slack}}));
}

// Date operators take these too, and a range of dates would miss them.
Owned other_kinds_of_time(const plan::BucketPlan& plan) {
  return plan.dates_only ? Owned() : doc(plan.period->field, doc("$type", array({"objectId", "timestamp"})));
}

size_t plain_components(const plan::BucketPlan& plan) {
  return std::ranges::count_if(
      plan.components, [](const plan::Component& component) { return !component.source_path.empty(); });
}

// BucketPlan that share this go into one branch of the filter, so that a compound index is used to its full
// depth.
std::string branch_of(const plan::BucketPlan& plan, const Bucket& bucket) {
  if (plan.period) {
    return bucket.start ? bson::ordered_key(Owned(*bucket.start)) : bson::ordered_key(bucket.key);
  }
  return plain_components(plan) > 1 ? bson::ordered_key(bucket.key.first()) : "";
}

Owned source_filter(const plan::BucketPlan& plan, std::span<const Bucket> buckets) {
  std::map<std::string, std::pair<const Bucket*, Keys>> branches;
  for (const Bucket& bucket : buckets) {
    auto& [first, keys] = branches[branch_of(plan, bucket)];
    first = &bucket;
    keys.push_back(bson::elements_of(bucket.key));
  }
  bson::ArrayBuilder alternatives;
  for (const auto& [order, branch] : branches) {
    bson::ArrayBuilder conditions;
    for (size_t i = 0; i < plan.components.size(); ++i) {
      conditions.add(
          component_filter(plan.components[i].source_path, branch.second, i, plan.components[i].unwound));
    }
    if (plan.period) {
      const Owned range = period_filter(*plan.period, *branch.first);
      const Owned others = other_kinds_of_time(plan);
      if (range.present() && others.present()) {
        alternatives.add(doc("$and", bson::ArrayBuilder(conditions).add(others).finish()));
      }
      conditions.add(range);
    }
    if (conditions.count() == 0) return doc();
    alternatives.add(all_of(conditions));
  }
  return doc("$or", alternatives.finish());
}

// A compound _id has an index only as a whole.
Owned whole_id_filter(const plan::BucketPlan& plan, const Keys& keys) {
  if (!plan.id_is_components) return {};
  std::vector<Owned> ids;
  for (const auto& key : keys) {
    bson::DocumentBuilder id;
    for (size_t i = 0; i < key.size(); ++i) {
      if (key[i].is(Type::null)) return {};
      id.add(plan.components[i].name, key[i]);
    }
    ids.push_back(id.finish());
  }
  return mongo::equals_any("_id", std::vector<Value>(ids.begin(), ids.end()));
}

Owned target_filter(const plan::BucketPlan& plan, const Keys& keys) {
  if (Owned by_id = whole_id_filter(plan, keys); by_id.present()) return by_id;
  bson::ArrayBuilder conditions;
  for (size_t i = 0; i < plan.components.size(); ++i) {
    conditions.add(component_filter(plan.components[i].target_path, keys, i, false));
  }
  return all_of(conditions);
}

Owned passing(const Owned& test) { return doc("$match", doc("$expr", test)); }

// A query's $in searches a sorted list, where every expression would search from the start for each document.
Owned one_of_keys(const Owned& key, std::span<const Bucket> buckets) {
  bson::ArrayBuilder list;
  for (const Bucket& bucket : buckets) list.add(doc("key", bucket.key));
  return array({doc("$set", doc(plan::kOriginField, doc("key", key))),
                doc("$match", doc(plan::kOriginField, doc("$in", list.finish()))),
                doc("$unset", plan::kOriginField)});
}

// Whether source_filter takes nothing but the members, and documents with an array in a key's field.
bool filter_is_exact(const plan::BucketPlan& plan, const Keys& keys) {
  if (plan.period || plan.components.size() > 2 || plain_components(plan) < plan.components.size()) {
    return false;
  }
  return std::ranges::none_of(plan.components, &plan::Component::unwound) &&
         std::ranges::all_of(keys, [](const auto& key) {
           return std::ranges::none_of(key, [](Value value) { return value.is(Type::array); });
         });
}

Owned holding_no_array(Value key) {
  bson::ArrayBuilder tests;
  for (const bson::Field& component : key) tests.add(doc("$isArray", array({component.value})));
  return array({passing(doc("$not", doc("$or", tests.finish())))});
}

}  // namespace

size_t most_selected(const plan::BucketPlan& plan) {
  return plan.period || plain_components(plan) > 1 ? 100 : 5000;
}

Selection select(const plan::BucketPlan& plan, std::span<const Bucket> buckets) {
  Keys keys;
  for (const Bucket& bucket : buckets) keys.push_back(bson::elements_of(bucket.key));
  bson::ArrayBuilder source;
  source.add_all(plan.before)
      .add_all(filter_is_exact(plan, keys) ? holding_no_array(plan.key) : one_of_keys(plan.key, buckets));
  bson::ArrayBuilder target;
  target.add(doc("$match", target_filter(plan, keys))).add_all(one_of_keys(plan.row_key(), buckets));
  return {.source_filter = source_filter(plan, buckets),
          .source_stages = source.finish(),
          .target_stages = target.finish()};
}

Selection select_all(const plan::BucketPlan& plan, std::optional<Date> cutoff) {
  if (!cutoff) return {.source_filter = doc(), .source_stages = plan.before, .target_stages = array()};
  const plan::Period& period = *plan.period;
  // A bucket with no bounds never freezes.
  const Date earliest = *cutoff - period.longest - plan::kLargestClockShift;
  const Owned frozen = doc({{"$gte", plan::kEarliestPlainDate}, {"$lt", earliest}});
  const Owned dates = array(
      {doc(period.field, doc("$gte", earliest)), doc(period.field, doc("$lt", plan::kEarliestPlainDate))});
  return {
      .source_filter = plan.dates_only ? doc("$or", dates) : doc(period.field, doc("$not", frozen)),
      .source_stages =
          bson::ArrayBuilder().add_all(plan.before).add(passing(plan.ends_after(plan.key, *cutoff))).finish(),
      .target_stages = array({passing(plan.ends_after(plan.row_key(), *cutoff))})};
}

Owned to_buckets(const plan::BucketPlan& plan, Value key) {
  bson::ArrayBuilder stages;
  stages.add(doc("$group", doc("_id", doc("key", key))));
  if (plan.period) {
    const Owned found = "$_id.key";
    stages.add(
        doc("$set", doc({{"start", plan.period->start_of(found)}, {"end", plan.period->end_of(found)}})));
    stages.add(doc("$set", doc("slack", plan.period->slack_between("$start", "$end"))));
  }
  return stages.finish();
}

Bucket bucket_from(Value found) {
  const auto date = [&](std::string_view field) {
    return found[field].is(Type::date) ? std::optional(found[field].as_date()) : std::nullopt;
  };
  return {.key = found["_id"]["key"],
          .start = date("start"),
          .end = date("end"),
          .slack = Duration(found["slack"].as_int64())};
}

}  // namespace viewtide::plan

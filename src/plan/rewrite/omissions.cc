#include "plan/rewrite/omissions.h"

#include "bson/builder.h"
#include "plan/delta/groups.h"
#include "plan/rewrite/exact_order.h"

namespace viewtide::plan {
namespace {

using bson::doc;
using bson::Owned;

Stage all_but(const Owned& key, const Owned& values) {
  return {"$match", doc("$expr", doc("$not", doc("$in", bson::array({key, bson::literal(values)}))))};
}

// Null for a stage that takes its whole input at once.
Owned partition_of(const Stage& stage) {
  if (stage.name == "$group") return folded_key(stage.body["_id"]);
  const Owned partition =
      stage.name == "$densify" ? dense_partition(stage) : Owned(stage.body["partitionBy"]);
  return null_if_missing(partition.present() ? partition : nullptr);
}

class Omitter {
 public:
  Omitter(const Catalog& catalog, std::span<const Omission> omissions)
      : catalog_(catalog), omissions_(omissions) {}

  std::vector<Stage> rewrite(std::span<const Stage> stages, std::vector<Stage> rewritten = {}) const {
    for (const Stage& stage : stages) {
      if (stage.name == "$unionWith") {
        std::vector<Stage> start;
        omit(catalog_.inputs[catalog_.resolve_joined(stage).input].name.full_name(), Place::Side::after,
             "$_id", start);
        const Owned inner = pipeline_of(rewrite(inner_stages(stage), std::move(start)));
        rewritten.emplace_back(stage).body = bson::with(stage.body, "pipeline", inner);
      } else if (is_per_document(stage) || stage.name == "$sort") {
        rewritten.push_back(stage);
      } else {
        add_keyed(stage, rewritten);
      }
    }
    return rewritten;
  }

 private:
  void add_keyed(const Stage& stage, std::vector<Stage>& rewritten) const {
    omit(stage.label(), Place::Side::before, partition_of(stage), rewritten);
    rewritten.push_back(stage);
    if (stage.name == "$facet") {
      rewritten.back().body = map_children(stage.body, [&](std::string_view name, bson::Value /*pipeline*/) {
        std::vector<Stage> start;
        omit(facet_label(stage, name), Place::Side::after, null_if_missing("$_id"), start);
        return pipeline_of(rewrite(facet_stages(stage, name), std::move(start)));
      });
    }
    omit(stage.label(), Place::Side::after, null_if_missing("$_id"), rewritten);
  }

  // One operator may stand for "$skip (stage 2) and $limit (stage 3)".
  void omit(const std::string& name, Place::Side side, const Owned& key, std::vector<Stage>& stages) const {
    bson::ArrayBuilder ids;
    for (const auto& [place, id] : omissions_) {
      if (place.side == side && (place.name == name || place.name.ends_with(" and " + name))) ids.add(id);
    }
    if (ids.count() > 0) stages.push_back(all_but(key, ids.finish()));
  }

  const Catalog& catalog_;
  std::span<const Omission> omissions_;
};

}  // namespace

Place place_of_origins(const Step& step, const Steps& steps, const Catalog& catalog) {
  if (!step.input) return {step.facet.empty() ? steps.operators.at(step.upstream).stage : step.facet};
  return {step.input == 0 ? "" : catalog.inputs.at(*step.input).name.full_name()};
}

WholePipeline omitting(const Plan& plan, const Catalog& catalog, std::span<const Omission> omissions,
                       std::span<const bson::Value> bucket_keys) {
  WholePipeline whole = plan.whole;
  if (const DeltaPlan* delta = plan.delta(); delta != nullptr && !omissions.empty()) {
    whole.stages = in_exact_order(Omitter(catalog, omissions).rewrite(delta->stages), catalog);
  }
  if (const BucketPlan* bucket = plan.bucket(); bucket != nullptr && !bucket_keys.empty()) {
    const Stage filter = all_but(bucket->key, bson::array_of(bucket_keys));
    whole.stages =
        bson::ArrayBuilder().add_all(bucket->before).add(filter.document()).add_all(bucket->rest).finish();
    whole.wraps_rows = false;
  }
  return whole;
}

}  // namespace viewtide::plan

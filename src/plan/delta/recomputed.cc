#include "plan/delta/recomputed.h"

#include "bson/builder.h"
#include "plan/analysis/lineage.h"
#include "plan/delta/groups.h"
#include "plan/paths.h"
#include "plan/rewrite/exact_order.h"
#include "plan/rewrite/hidden.h"

namespace viewtide::plan {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using Identity = Partitions::Identity;

// Only the fields that the stage reads, so that a change to another one dirties nothing.
Owned row_for(const Stage& group) {
  const auto fields = fields_read({&group, 1});
  if (!fields) return "$$ROOT";
  bson::DocumentBuilder row;
  for (const std::string& field : *fields) row.add(field, "$" + field);
  return row.finish();
}

Owned pipeline_giving(const Owned& identity, const Stage& stage, const Catalog& catalog) {
  const Owned wrapped = doc("$replaceWith", doc({{"_id", identity}, {"row", concealing(Owned("$$ROOT"))}}));
  return bson::concatenated(over_numbered(stage, catalog), array({wrapped}));
}

// With bounds: 'full', each partition is filled from the least value in any to the greatest. Those two come
// along as a partition of their own, which is then left out.
void span_all_partitions(const Stage& densify, Partitions& partitions) {
  partitions.spanned_path = densify.body["field"].as_string();
  const Owned extreme =
      nest({{std::string(densify.body["partitionByFields"].first().as_string()), kOriginField},
            {partitions.spanned_path, "$extreme"}});
  const Owned is_extreme = doc("$eq", array({hidden_value(), nullptr}));
  partitions.pipeline =
      bson::ArrayBuilder()
          .add(doc("$replaceWith", doc("$cond", array({is_extreme, extreme, "$$ROOT"}))))
          .add_all(partitions.pipeline)
          .add(doc("$match", doc("$expr", doc("$ne", array({doc("$first", "$_id"), kOriginField})))))
          .finish();
}

PlannedPartitions plan_densify(const Stage& stage, const Catalog& catalog) {
  const Owned key = dense_partition(stage);
  Partitions partitions{
      .identity = key.present() ? Identity::position : Identity::value,
      .pipeline = pipeline_giving(dense_position(stage), stage, catalog),
      .key_of_nothing = key.present() ? bson::array_of(std::vector(key.count(), bson::kNull)) : nullptr};
  if (key.present() && stage.body["range"]["bounds"].as_string() == "full") {
    span_all_partitions(stage, partitions);
  }
  return {std::move(partitions), doc({{"key", key}, {"row", "$$ROOT"}})};
}

}  // namespace

PlannedPartitions plan_partitions(const Stage& stage, const Catalog& catalog) {
  if (stage.name == "$densify") return plan_densify(stage, catalog);
  if (stage.name == "$group") {
    return {{Identity::partition, pipeline_giving("$_id", stage, catalog)},
            doc({{"key", folded_key(stage.body["_id"])}, {"row", row_for(stage)}})};
  }
  if (stage.name == "$setWindowFields") {
    return {{Identity::member, pipeline_giving(hidden_value(), stage, catalog)},
            doc({{"key", stage.body["partitionBy"]}, {"row", "$$ROOT"}})};
  }
  return {{Identity::value, pipeline_giving("$_id", stage, catalog)}, doc("row", "$$ROOT")};
}

}  // namespace viewtide::plan

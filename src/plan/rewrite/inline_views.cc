#include "plan/rewrite/inline_views.h"

#include <algorithm>

#include "base/text.h"
#include "bson/builder.h"

namespace viewtide::plan {
namespace {

using bson::doc;
using bson::Owned;
using bson::Value;

// `localField` is matched before a join's own pipeline, and after a view's, so only some views can move
// there.
bool can_inline(const Stage& join, std::span<const Stage> view) {
  const Value foreign = join.body["foreignField"];
  return !foreign.present() || std::ranges::all_of(view, [&](const Stage& stage) {
    return (is_per_document(stage) || stage.name == "$sort") &&
           keeps_field(stage, top_level(foreign.as_string()));
  });
}

Owned with_view_inlined(const Stage& stage, const Catalog& catalog) {
  Owned body = stage.body.is(bson::Type::string) ? doc("coll", stage.body) : stage.body;
  if (!joined_name(stage).empty()) {
    const Catalog::Resolved view = catalog.resolve_joined(stage);
    if (can_inline(stage, view.stages)) {
      body = bson::with(body, stage.name == "$lookup" ? "from" : "coll",
                        catalog.inputs[view.input].name.collection);
      const Owned pipeline =
          bson::ArrayBuilder().add_all(pipeline_of(view.stages)).add_all(body["pipeline"]).finish();
      if (!pipeline.empty()) body = bson::with(body, "pipeline", pipeline);
    }
  }
  return body;
}

}  // namespace

std::vector<Stage> inline_views(std::span<const Stage> stages, const Catalog& catalog) {
  std::vector<Stage> inlined(stages.begin(), stages.end());
  for (Stage& stage : inlined) {
    if (one_of(stage.name, {"$lookup", "$unionWith"})) stage.body = with_view_inlined(stage, catalog);
  }
  return inlined;
}

}  // namespace viewtide::plan

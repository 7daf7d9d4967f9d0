#include "plan/rewrite/simplify.h"

#include "base/text.h"
#include "bson/builder.h"
#include "plan/rewrite/deferral.h"
#include "plan/rewrite/desugar.h"
#include "plan/rewrite/hoisting.h"
#include "plan/rewrite/inline_views.h"

namespace viewtide::plan {
namespace {

std::vector<Stage> simplify_inner_pipelines(std::vector<Stage> stages, const Catalog& catalog) {
  const auto simplified = [&](std::string_view /*name*/, bson::Value pipeline) {
    return pipeline_of(simplify(stages_of(pipeline), catalog));
  };
  for (Stage& stage : stages) {
    if (stage.name == "$facet") stage.body = map_children(stage.body, simplified);
    if (one_of(stage.name, {"$lookup", "$unionWith"}) && stage.body["pipeline"].present()) {
      stage.body = bson::with(stage.body, "pipeline", simplified("", stage.body["pipeline"]));
    }
  }
  return stages;
}

}  // namespace

std::vector<Stage> simplify(std::span<const Stage> stages, const Catalog& catalog) {
  std::vector<Stage> rewritten = desugar(stages);
  rewritten = inline_views(rewritten, catalog);
  rewritten = simplify_inner_pipelines(std::move(rewritten), catalog);
  rewritten = defer_arguments(rewritten);
  // Hoisting takes the square of the number of stages, and so many run as `full` anyway.
  return rewritten.size() > kMostStages ? rewritten : hoist(rewritten);
}

}  // namespace viewtide::plan

#include "plan/catalog.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "config/pipeline_ends.h"

namespace viewtide::plan {

bool Catalog::has(const mongo::Namespace& name) const {
  return std::ranges::count(inputs, name, &mongo::Collection::name) +
             std::ranges::count(views, name, &mongo::Collection::name) >
         0;
}

Catalog::Resolved Catalog::resolve(const mongo::Namespace& name) const {
  const auto view = std::ranges::find(views, name, &mongo::Collection::name);
  if (view == views.end()) {
    return {static_cast<size_t>(std::ranges::find(inputs, name, &mongo::Collection::name) - inputs.begin())};
  }
  Resolved resolved = resolve(view->view_on());
  for (Stage& stage : stages_of(view->options["pipeline"])) {
    stage.shown_as =
        fmt::format("{} (stage {} of the MongoDB view {})", stage.name, stage.position, name.collection);
    resolved.stages.push_back(std::move(stage));
  }
  return resolved;
}

// A view that joins across databases is never planned in steps, so all inputs have the same one here.
Catalog::Resolved Catalog::resolve_joined(const Stage& stage) const {
  return resolve({inputs.front().name.database, std::string(joined_name(stage))});
}

std::vector<size_t> Catalog::inputs_joined_by(std::span<const Stage> stages) const {
  std::vector<size_t> found;
  for (const auto& name : config::joined_collections(pipeline_of(stages), inputs.front().name.database)) {
    const Resolved resolved = resolve(name);
    std::vector<size_t> more = inputs_joined_by(resolved.stages);
    more.push_back(resolved.input);
    for (const size_t input : more) {
      if (!one_of(input, found)) found.push_back(input);
    }
  }
  return found;
}

}  // namespace viewtide::plan

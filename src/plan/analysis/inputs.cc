#include "plan/analysis/inputs.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "bson/builder.h"

namespace viewtide::plan {
namespace {

using config::Strategy;

Reason has_no_change_stream(const Catalog& catalog, const mongo::Collection& input) {
  if (!catalog.deployment.has_oplog()) {
    return "a standalone server has no change stream (a one-member replica set has)";
  }
  if (input.kind == mongo::Kind::time_series) {
    return fmt::format("{} is a time-series collection, which has no change stream", input.name.full_name());
  }
  if (input.name.collection.starts_with("system.") ||
      one_of(input.name.database, {"admin", "config", "local"})) {
    return fmt::format("no change stream covers {}", input.name.full_name());
  }
  return std::nullopt;
}

const mongo::Collection& named_source(const config::View& view, const Catalog& catalog) {
  const auto found = std::ranges::find(catalog.views, view.source, &mongo::Collection::name);
  return found == catalog.views.end() ? catalog.inputs.front() : *found;
}

// Empty where no watermark could follow that input.
std::string hint_at_watermark(const config::View& view, const Catalog& catalog, size_t input) {
  const bool series = catalog.inputs[input].kind == mongo::Kind::time_series;
  const auto named = std::ranges::find_if(
      view.reads, [&](const auto& name) { return catalog.resolve(name).input == input; });
  if (named == view.reads.end() || (series && catalog.inputs.size() > 1)) return "";
  return fmt::format(R"(. It can be followed by a `watermark` under [sources.{}]{})", named->collection,
                     series ? R"(, with strategy = "bucket")" : "");
}

// `find` names the part of a stage that does it.
Reason depends_on_more_than_data(const config::View& view, const Catalog& catalog, std::span<const Stage> own,
                                 const std::function<Reason(const Stage&)>& find) {
  std::vector<Stage> stages(own.begin(), own.end());
  for (const mongo::Collection& joined : catalog.views) {
    std::ranges::move(catalog.resolve(joined.name).stages, std::back_inserter(stages));
  }
  stages.push_back({"$set", view.options["let"], 0, "the `let` option"});
  for (const Stage& stage : stages) {
    if (const auto found = find(stage)) {
      return *found == stage.name
                 ? fmt::format("{} can give another result when no document has changed", stage.label())
                 : fmt::format("{} uses {}, so the result can change when no document does", stage.label(),
                               *found);
    }
  }
  return std::nullopt;
}

}  // namespace

Reason depends_on_chance(const config::View& view, const Catalog& catalog, std::span<const Stage> stages) {
  return depends_on_more_than_data(view, catalog, stages, find_volatile);
}

Reason depends_on_clock(const config::View& view, const Catalog& catalog, std::span<const Stage> stages) {
  return depends_on_more_than_data(view, catalog, stages, [](const Stage& stage) {
    return refers_to(stage, "$$NOW") ? Reason("$$NOW") : std::nullopt;
  });
}

bool depends_on_indexes(const config::View& view, const Catalog& catalog) {
  const auto uses_one = [](bson::Value pipeline) {
    return find_operator(pipeline, {"$text", "$geoNear", "$meta"}).has_value();
  };
  return uses_one(view.pipeline) || std::ranges::any_of(catalog.views, [&](const mongo::Collection& read) {
           return uses_one(read.options["pipeline"]);
         });
}

bson::Owned effective_collation(const config::View& view, const Catalog& catalog) {
  bson::Value collation = view.options["collation"];
  if (!collation.present() && !view.source.collection.empty()) {
    collation = named_source(view, catalog).collation();
  }
  if (collation.empty() || collation["locale"].as_string() == "simple") return {};
  return bson::with(collation, "version", {});
}

Reason compares_by_collation(const Catalog& catalog) {
  for (const auto* list : {&catalog.inputs, &catalog.views}) {
    for (const mongo::Collection& input : *list) {
      if (input.collation().present()) return fmt::format("{} has a collation", input.name.full_name());
    }
  }
  return catalog.collation.present() ? Reason("the pipeline has a collation") : std::nullopt;
}

// A watermark that is set for a MongoDB view is of the collection under it.
Watermarks watermarks_of(const config::View& view, const Catalog& catalog) {
  Watermarks watermarks(catalog.inputs.size());
  for (const auto& [name, watermark] : view.joined_watermarks) {
    watermarks[catalog.resolve(name).input] = watermark;
  }
  if (view.watermark && !view.source.collection.empty()) watermarks.front() = view.watermark;
  return watermarks;
}

Reason cannot_be_followed(const config::View& view, const Catalog& catalog, Strategy strategy) {
  if (catalog.inputs.empty()) return "the pipeline reads no collection";
  const auto watermarks = watermarks_of(view, catalog);
  for (size_t i = 0; i < catalog.inputs.size(); ++i) {
    const mongo::Collection& input = catalog.inputs[i];
    const bool series = input.kind == mongo::Kind::time_series;
    if (input.name.database != view.source.database) {
      return fmt::format("{} is in another database", input.name.full_name());
    }
    if (watermarks[i] && strategy == Strategy::full) return "it is followed by a watermark";
    if (watermarks[i] && series && strategy == Strategy::delta) {
      return fmt::format("{} is a time-series collection, which has no index on _id{}",
                         input.name.full_name(),
                         catalog.inputs.size() == 1 ? R"(; strategy = "bucket" can follow it)" : "");
    }
    if (watermarks[i]) continue;
    if (Reason reason = has_no_change_stream(catalog, input)) {
      return *reason + hint_at_watermark(view, catalog, i);
    }
  }
  if (strategy == Strategy::bucket && !catalog.views.empty()) {
    return fmt::format("{} is a MongoDB view; name its collection as the source",
                       catalog.views.front().name.full_name());
  }
  return std::nullopt;
}

bool can_read_snapshots(const Catalog& catalog) {
  constexpr int kWireVersionOf80 = 25;
  return catalog.deployment.wire_version >= kWireVersionOf80 ||
         std::ranges::none_of(catalog.inputs, &mongo::Collection::capped);
}

}  // namespace viewtide::plan

#include "plan/warnings.h"

#include <fmt/core.h>

#include "base/text.h"

namespace viewtide::plan {
namespace {

using Warnings = std::vector<std::string>;

void warn_about_inputs(const Catalog& catalog, Warnings& warnings) {
  for (const mongo::Collection& input : catalog.inputs) {
    if (!input.exists()) {
      warnings.push_back(fmt::format("{} does not exist yet", input.name.full_name()));
    }
    if (input.capped()) {
      warnings.push_back(
          fmt::format("{} is capped: what it pushes out leaves the view too", input.name.full_name()));
    }
  }
}

void warn_about_pipeline(const config::View& view, Warnings& warnings) {
  for (const auto& [name, value] : view.options) {
    if (!one_of(name, {"let", "collation", "allowDiskUse", "cursor", "batchSize", "comment"})) {
      warnings.push_back(fmt::format("the aggregate option `{}` is ignored", name));
    }
  }
  if (const auto stages = stages_of(view.pipeline); !stages.empty() && stages.back().name == "$sort") {
    warnings.push_back(fmt::format(
        "a collection keeps no order, so the closing {} has no effect; remove it, and sort when you read",
        stages.back().label()));
  }
}

void warn_about_watermark(const config::View& view, const Catalog& catalog, const Plan& plan,
                          Warnings& warnings) {
  const config::Watermark& watermark = *view.watermark;
  const bool business_date =
      watermark.field == view.time_field || watermark.field == catalog.inputs.front().time_field() ||
      (plan.buckets && plan.buckets->period && watermark.field == plan.buckets->period->field);
  if (watermark.field == "_id" || business_date) {
    warnings.push_back(
        fmt::format("the watermark `{}` does not move when a document is edited, so it shows inserts only, "
                    "and only those that arrive within the lookback",
                    watermark.field));
  }
  if (!watermark.sweep && !watermark.tombstones) {
    warnings.emplace_back(
        "with no sweep and no tombstones, a hard delete stays in the view until `verify --repair`");
  }
  if (plan.buckets) {
    warnings.emplace_back(
        "a document that moves to another bucket also counts in its old one until the next sweep");
  }
}

void warn_about_buckets(const Buckets& buckets, Warnings& warnings) {
  for (const Component& component : buckets.components) {
    if (!component.source_path.empty()) return;
  }
  if (!buckets.period) {
    warnings.emplace_back(
        "no index can find a bucket's members from its key, so every change reads the whole source");
  }
}

}  // namespace

Warnings warnings_about(const config::View& view, const Catalog& catalog, const Plan& plan) {
  Warnings warnings;
  warn_about_inputs(catalog, warnings);
  warn_about_pipeline(view, warnings);
  if (plan.detection == Detection::watermark) warn_about_watermark(view, catalog, plan, warnings);
  if (plan.buckets) warn_about_buckets(*plan.buckets, warnings);
  return warnings;
}

}  // namespace viewtide::plan

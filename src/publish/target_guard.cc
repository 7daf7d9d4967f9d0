#include "publish/target_guard.h"

#include <fmt/core.h>

#include "base/text.h"
#include "bson/print.h"
#include "plan/analysis/lineage.h"
#include "preflight/rollup_advice.h"

namespace viewtide::publish {
namespace {

std::string way_on(const config::View& view) {
  return fmt::format(
      "See what differs with `viewtide verify {0}`; to go ahead, run `viewtide rebuild --yes {0}`",
      view.name);
}

std::string describe_deletes(const config::View& view, const RescanImpact& impact) {
  std::vector<std::string> keys;
  keys.reserve(impact.examples.size());
  for (const bson::Owned& key : impact.examples) keys.push_back(bson::to_brief_text(key));
  const std::string examples = keys.empty() ? "" : ", such as " + join(keys);
  if (impact.cleared == 0) {
    return fmt::format("delete {} of the {} of {}{}", impact.deletes, counted(impact.rows, "row"),
                       view.target.full_name(), examples);
  }
  return fmt::format("erase the values of {} of {} for which the pipeline gives no row{}",
                     counted(impact.deletes, "document"), view.target.full_name(), examples);
}

}  // namespace

void RescanImpact::add_deletes(bson::Value key, int64_t count) {
  constexpr size_t kMostExamples = 3;
  deletes += count;
  if (examples.size() < kMostExamples) examples.emplace_back(key);
}

void RescanImpact::spare_fields_of(bson::Value row) {
  for (const bson::Field& field : row) {
    if (const auto found = foreign_fields.find(plan::top_level(field.name)); found != foreign_fields.end()) {
      foreign_fields.erase(found);
    }
  }
}

void guard_adoption(config::Connections& connections, const config::View& view,
                    const preflight::SourceInfo& source, RescanImpact impact) {
  const std::vector<plan::Stage> stages = plan::stages_of(view.pipeline);
  if (impact.rows > 0 && impact.deletes == impact.rows && one_of("_id", view.key) &&
      !plan::gives_id(source.plan.writes.stages)) {
    throw Blocked(fmt::format(
        "the pipeline gives no _id, so the rows of {0} cannot be matched, and would all be replaced. Set "
        "`key` to the fields that tell them apart, or run `viewtide rebuild --yes {1}`",
        view.target.full_name(), view.name));
  }

  std::vector<std::string> losses;
  if (impact.deletes > (view.when_absent.is_stated ? impact.cleared : 0)) {
    losses.push_back(describe_deletes(view, impact));
    if (impact.cleared == impact.deletes) {
      losses.back() += R"( (to have that done, set when_absent = "remove"; to leave them, "keep"))";
    }
  }
  // A field that the last stage names is the pipeline's, even if no row has it today.
  impact.foreign_fields.erase("_id");
  if (!stages.empty() && !plan::is_exclusion(stages.back())) {
    const plan::Stage& last = stages.back();
    impact.spare_fields_of(last.name == "$group" ? bson::Value(last.body) : plan::assignments(last));
  }
  if (const RescanImpact::FieldNames& fields = impact.foreign_fields; !fields.empty()) {
    losses.push_back(fmt::format("erase fields that the pipeline never writes ({})",
                                 shortened(join({fields.begin(), fields.end()}), 200)));
  }
  const auto advice = impact.rows > 0 ? preflight::advise_on_rollup(connections, view, source) : std::nullopt;
  if (losses.empty() && advice && advice->slides) losses.emplace_back("delete each row as it grows old");
  if (losses.empty()) return;
  throw Blocked(fmt::format("adopting the target would {}. Nothing was written. {}{}", join(losses, ", and "),
                            way_on(view), advice ? ". But " + advice->text : ""));
}

void guard_rescan(const config::View& view, const control::RescanReason& reason, const RescanImpact& impact) {
  if (!view.max_delete.exceeded_by(impact.deletes, impact.rows)) return;
  throw Blocked(
      fmt::format("{}, and going on would {}. That is more than `max_delete`, so nothing was written. {}",
                  reason.text, describe_deletes(view, impact), way_on(view)));
}

void check_adoption_loses_nothing(const config::View& view, const RowWrites& writes) {
  const int64_t lost = view.when_absent.is_stated
                           ? std::max(writes.documents_deleted(), writes.refused_rows_removed())
                           : writes.counts().deleted;
  if (lost > 0) block_adoption(view, lost);
}

void block_adoption(const config::View& view, int64_t deletes) {
  throw Blocked(
      fmt::format("adopting the target would delete {0} of {1}, since the view's own cannot be written in "
                  "their place. To go "
                  "ahead, run `viewtide rebuild --yes {2}`",
                  counted(deletes, "row"), view.target.full_name(), view.name));
}

}  // namespace viewtide::publish

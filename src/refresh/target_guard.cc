#include "refresh/target_guard.h"

#include <fmt/core.h>

#include "base/text.h"
#include "bson/print.h"
#include "plan/lineage.h"
#include "refresh/rollup_advice.h"

namespace viewtide::refresh {
namespace {

std::string way_on(const config::View& view) {
  return fmt::format(
      "See what differs with `viewtide verify {0}`; to go ahead, run `viewtide rebuild --yes {0}`",
      view.name);
}

std::string describe_deletes(const config::View& view, const Damage& damage) {
  std::vector<std::string> keys;
  keys.reserve(damage.examples.size());
  for (const bson::Owned& key : damage.examples) keys.push_back(bson::to_brief_text(key));
  return fmt::format("delete {} of the {} of {}{}", damage.deletes, counted(damage.rows, "row"),
                     view.target.full_name(), keys.empty() ? "" : ", such as " + join(keys));
}

}  // namespace

void Damage::add_deletes(bson::Value key, int64_t count) {
  constexpr size_t kMostExamples = 3;
  deletes += count;
  if (examples.size() < kMostExamples) examples.emplace_back(key);
}

void Damage::spare_fields_of(bson::Value row) {
  for (const bson::Field& field : row) {
    if (const auto found = foreign_fields.find(plan::top_level(field.name)); found != foreign_fields.end()) {
      foreign_fields.erase(found);
    }
  }
}

void guard_adoption(Connections& connections, const config::View& view, const Source& source, Damage damage) {
  const std::vector<plan::Stage> stages = plan::stages_of(view.pipeline);
  if (damage.rows > 0 && damage.deletes == damage.rows && one_of("_id", view.key) &&
      !plan::gives_id(stages)) {
    throw Blocked(fmt::format(
        "the pipeline gives no _id, so the rows of {0} cannot be matched, and would all be replaced. Set "
        "`key` to the fields that tell them apart, or run `viewtide rebuild --yes {1}`",
        view.target.full_name(), view.name));
  }

  std::vector<std::string> losses;
  if (damage.deletes > 0) losses.push_back(describe_deletes(view, damage));
  // A field that the last stage names is the pipeline's, even if no row has it today.
  damage.foreign_fields.erase("_id");
  if (!stages.empty() && !plan::is_exclusion(stages.back())) {
    const plan::Stage& last = stages.back();
    damage.spare_fields_of(last.name == "$group" ? bson::Value(last.body) : plan::assignments(last));
  }
  if (const Damage::FieldNames& fields = damage.foreign_fields; !fields.empty()) {
    losses.push_back(fmt::format("erase fields that the pipeline never writes ({})",
                                 shortened(join({fields.begin(), fields.end()}), 200)));
  }
  const auto advice = damage.rows > 0 ? advise_on_rollup(connections, view, source) : std::nullopt;
  if (losses.empty() && advice && advice->slides) losses.emplace_back("delete each row as it grows old");
  if (losses.empty()) return;
  throw Blocked(fmt::format("adopting the target would {}. Nothing was written. {}{}", join(losses, ", and "),
                            way_on(view), advice ? ". But " + advice->text : ""));
}

void guard_rescan(const config::View& view, const Doubt& doubt, const Damage& damage) {
  if (!view.max_delete.exceeded_by(damage.deletes, damage.rows)) return;
  throw Blocked(
      fmt::format("{}, and going on would {}. That is more than `max_delete`, so nothing was written. {}",
                  doubt.reason, describe_deletes(view, damage), way_on(view)));
}

}  // namespace viewtide::refresh

#include "preflight/rollup_advice.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "mongo/cursor.h"
#include "plan/analysis/rollup.h"

namespace viewtide::preflight {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;

std::optional<Date> least_date(mongo::Client& client, const mongo::Namespace& collection, bson::Value stages,
                               const std::string& field) {
  bson::ArrayBuilder pipeline;
  pipeline.add_all(stages).add(doc("$match", doc(field, doc("$gte", Date::min()))));
  pipeline.add(doc("$sort", doc(field, 1)))
      .add(doc("$limit", 1))
      .add(doc("$replaceWith", doc("least", "$" + field)));
  const Owned least =
      mongo::Cursor(client, collection.database, mongo::aggregate_command(collection, pipeline.finish()))
          .batch()
          .first()["least"];
  return least.is(bson::Type::date) ? std::optional(least.as_date()) : std::nullopt;
}

// How long the source keeps a document, if it is seen to lose old ones.
std::optional<Duration> retention_of(config::Connections& connections, const config::View& view,
                                     const SourceInfo& source, const plan::Rollup& rollup,
                                     const std::optional<plan::RowPeriod>& of_rows) {
  const mongo::Collection& input = source.catalog.inputs.front();
  if (const auto lifetime = mongo::time_to_live(connections.source(), input)) return lifetime;
  const auto first_end =
      of_rows ? least_date(connections.target(), view.target,
                           array({doc("$replaceWith", doc("end", of_rows->period.end_of(of_rows->key())))}),
                           "end")
              : std::nullopt;
  if (!first_end && !input.capped()) return std::nullopt;
  const Date now = source.catalog.deployment.now;
  const Date oldest =
      least_date(connections.source(), view.source, array(), rollup.period.field).value_or(now);
  return input.capped() || oldest >= first_end ? std::optional(now - oldest) : std::nullopt;
}

// A string in JSON is one in TOML too.
std::string toml_string(const std::string& text) { return bson::to_json(Owned(text)); }

std::string toml_name(const mongo::Namespace& name) {
  return fmt::format("{{ db = {}, collection = {} }}", toml_string(name.database),
                     toml_string(name.collection));
}

std::string view_table(const config::View& view, const plan::Rollup& rollup) {
  std::vector<plan::Stage> stages = rollup.stages;
  stages.push_back({"$merge", view.closing.first()});
  std::string pipeline = plan::pipeline_text(stages);
  if (const Owned options =
          doc({{"collation", view.options["collation"]},
               {"let", rollup.slides && plan::find_volatile({"$set", view.options}) ? Owned()
                                                                                    : view.options["let"]}});
      !options.empty()) {
    pipeline = fmt::format("db.getCollection({}).aggregate({}, {})",
                           bson::to_text(Owned(view.source.collection)), pipeline, bson::to_text(options));
  }
  std::vector<std::string> key;
  std::ranges::transform(view.key, std::back_inserter(key), toml_string);
  return fmt::format("[views.{}]\nsource = {}\ntarget = {}\nkey = [{}]\npipeline = '''{}'''",
                     toml_string(view.record_name), toml_name(view.source), toml_name(view.target), join(key),
                     pipeline);
}

// A bucket is recomputed until it freezes, so all of it must still be in the source by then.
std::string freezing_lines(const plan::Period& period, Duration retention) {
  constexpr Duration kLongest = std::chrono::days(7);
  const auto hours = std::chrono::floor<std::chrono::hours>(
      std::clamp((retention - period.longest) / 2, Duration::zero(), kLongest));
  return fmt::format("\ntime_field = {}\nfreeze_after = \"{}\"", toml_string(period.field),
                     format_duration(hours));
}

}  // namespace

std::optional<RollupAdvice> advise_on_rollup(config::Connections& connections, const config::View& view,
                                             const SourceInfo& source) {
  const auto rollup =
      view.source.collection.empty() || view.freeze_after ? std::nullopt : plan::find_rollup(view);
  if (!rollup) return std::nullopt;
  const auto of_rows = plan::RowPeriod::of(rollup->stages, view.key);
  const auto retention = retention_of(connections, view, source, *rollup, of_rows);
  std::string text = fmt::format(
      "this looks like a job that merges only the latest periods, and leaves older ones in its target. A "
      "view holds "
      "its pipeline's result and nothing else, so it needs no filter on `{}`, and still reads only what has "
      "changed. ",
      rollup->period.field);
  if (!retention) {
    text += "If old documents ever leave the source, it also needs `freeze_after`. Use this view instead:";
  } else if (of_rows) {
    text +=
        "Old documents leave the source, so `freeze_after` has to keep their rows. Use this view instead:";
  } else {
    text +=
        "Old documents leave the source, and `freeze_after` needs each row to keep its period. "
        "So keep the old collection as an archive, and give this view another target:";
  }
  text += "\n\n" + view_table(view, *rollup) +
          (retention && of_rows ? freezing_lines(rollup->period, *retention) : "");
  return RollupAdvice{text, rollup->slides};
}

}  // namespace viewtide::preflight

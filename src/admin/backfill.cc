#include "admin/backfill.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/progress.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "bson/print.h"
#include "bson/shell_parser.h"
#include "mongo/cursor.h"
#include "preflight/inspection.h"

namespace viewtide::admin {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Type;

constexpr size_t kLongestRange = 100'000;

// A bound of another type than the field's would match nothing, in silence.
Owned read_bound(std::string_view flag, const std::string& text, bson::Value example) {
  const auto date = parse_date(text);
  if (example.is(Type::string) && date) return text;
  if (date && example.is(Type::timestamp)) {
    return bson::Timestamp{static_cast<uint32_t>(date->time_since_epoch().count() / 1000), 0};
  }
  if (date && (example.is(Type::date) || !example.present())) return *date;
  try {
    Owned value = bson::parse_value(text);
    if (!date || text.find('-') == std::string::npos) {
      if (!example.present() || bson::same_bracket(value, example)) return value;
    }
  } catch (const bson::SyntaxError&) {  // the message below says more
  }
  throw UsageError(
      fmt::format("{} {} does not suit `time_field`, which holds values like {}. Write a date as 2024-01-31 "
                  "or 2024-01-31T09:30:00+01:00",
                  flag, text, bson::to_brief_text(example)));
}

class BackfillRanges {
 public:
  BackfillRanges(mongo::Client& client, const config::View& view)
      : client_(client), view_(view), field_(*view.time_field) {}

  Owned example() const { return first(doc(field_, doc("$ne", nullptr)), {}); }

  int64_t count(bson::Value from, bson::Value to) const {
    return run(array(
                   {doc("$match", doc(field_, doc({{"$gte", from}, {"$lt", to}}))), doc("$count", "value")}))
        .as_int64();
  }

  // Ends between two values, so that ties stay together.
  Owned end_of(bson::Value from, bson::Value to) const {
    const auto size = static_cast<int64_t>(std::min(view_.batch_size, kLongestRange));
    const Owned end = first(doc(field_, doc({{"$gt", from}, {"$lt", to}})),
                            array({doc("$sort", doc(field_, 1)), doc("$skip", size - 1)}));
    return end.present() && bson::same_bracket(end, to) ? end : Owned(to);
  }

 private:
  Owned first(const Owned& filter, const Owned& stages) const {
    bson::ArrayBuilder pipeline;
    pipeline.add(doc("$match", filter)).add_all(stages).add(doc("$limit", 1));
    return run(pipeline.add(doc("$replaceWith", doc("value", "$" + field_))).finish());
  }

  Owned run(const Owned& pipeline) const {
    return mongo::Cursor(client_, view_.source.database, mongo::aggregate_command(view_.source, pipeline))
        .batch()
        .first()["value"];
  }

  mongo::Client& client_;
  const config::View& view_;
  const std::string& field_;
};

}  // namespace

control::Outcome backfill_view(refresh::Refresher& refresher, const Backfill& backfill,
                               control::Request request) {
  config::Connections& connections = refresher.connections();
  const config::View& view = refresher.view();
  if (!view.time_field) {
    throw UsageError(fmt::format("{}: `backfill` needs the view's `time_field`", view.defined_at));
  }
  if (backfill.thaw && !view.freeze_after) throw UsageError("--thaw is for views with `freeze_after`");
  // Local state does not know which of its rows the target has frozen in another form, so only a rescan thaws
  // them.
  const plan::Strategy strategy = preflight::inspect_source(connections.source(), view).plan.strategy();
  const bool in_one_go =
      strategy == plan::Strategy::full || (backfill.thaw && strategy == plan::Strategy::delta);
  const BackfillRanges ranges(connections.source(), view);
  const Owned example = ranges.example();
  if (!example.present() && !backfill.thaw) {
    throw UsageError(fmt::format("no document of {} has `{}`; check `time_field`", view.source.full_name(),
                                 *view.time_field));
  }
  const Owned from = read_bound("--from", backfill.from, example);
  const Owned to = read_bound("--to", backfill.to, example);
  if (bson::ordered_key(from) >= bson::ordered_key(to)) throw UsageError("--from must be before --to");

  const Owned job = doc({{"from", from}, {"to", to}, {"thaw", backfill.thaw}, {"field", *view.time_field}});
  Owned next = from;
  if (const auto record = control::read_record(connections.target(), control::RecordId::of(view));
      record && record->backfill["job"] == job) {
    next = record->backfill["next"];
    log::info(fmt::format("{}: going on from {}", view.name, bson::to_text(next)));
  }
  Progress progress(view.name + ": backfilling", "documents", ranges.count(next, to));
  control::Outcome total;
  for (bool last = false; !last;) {
    const Owned end = in_one_go ? to : ranges.end_of(next, to);
    last = end == to;
    request.backfill = {.from = next,
                        .to = end,
                        .thaw = backfill.thaw,
                        .progress = last ? Owned(nullptr) : doc({{"job", job}, {"next", end}})};
    if (in_one_go) request.rescan = {control::RescanCause::requested, "a backfill was asked for"};
    total.absorb(refresher.refresh(request));
    progress.advance(ranges.count(next, end));
    next = end;
  }
  return total;
}

}  // namespace viewtide::admin

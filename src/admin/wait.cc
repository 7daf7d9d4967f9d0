#include "admin/wait.h"

#include <algorithm>
#include <thread>

#include "detect/change_stream.h"
#include "detect/stream_events.h"
#include "detect/target_tracker.h"
#include "preflight/inspection.h"
#include "refresh/retry.h"

namespace viewtide::admin {
namespace {

constexpr Duration kPollInterval{25};

// What a watermark, or a view of another file, has yet to apply shows only in `as_of`.
bool is_shown_by_stream(mongo::Client& client, const config::Config& config, const config::View& view,
                        const preflight::SourceInfo& source) {
  std::vector<mongo::Collection> others = source.catalog.inputs;
  const bool streamed =
      detect::StreamFilter::of(source.catalog, source.plan).collections.size() == others.size() &&
      !others.empty();
  std::erase_if(others, [&](const mongo::Collection& input) {
    return source.catalog.views.empty() &&
           std::ranges::count(config.views, input.name, &config::View::target) > 0;
  });
  return streamed &&
         control::freshness_of_upstream(client, others, view.record_name, source.plan.writes.footprint)
             .has_no_upstream_view();
}

// A checkpoint that is older than the call covers it all the same, if nothing was written in between.
bool nothing_is_pending(mongo::Client& client, const preflight::SourceInfo& source,
                        const detect::ReadPoint& point, const control::Record& record) {
  const auto tracker = detect::make_input_tracker(client, source.catalog, source.plan, point, 1);
  if (record.checkpoint["time"].as_timestamp() >= point.time()) return true;
  try {
    return tracker->changes({record.checkpoint, tracker->position()})->next().empty();
  } catch (const detect::Discontinuity&) {
    return false;
  }
}

bool nothing_is_overwritten(mongo::Client& client, const config::View& view, const control::Record& record,
                            bson::Timestamp end) {
  if (record.followed["time"].as_timestamp() >= end) return true;
  const control::RecordId id = control::RecordId::of(view);
  const auto overwrites =
      detect::TargetTracker(client, mongo::describe_deployment(client).topology,
                            {view.target, record.contents.owns}, {id.collection("views"), id.view}, end)
          .overwrites_since(record.followed);
  return overwrites && overwrites->empty();
}

}  // namespace

std::optional<control::Record> wait_for_view(config::Connections& connections, const config::Config& config,
                                             const config::View& view, Duration timeout) {
  const Stopwatch watch;
  std::optional<Date> called;
  std::optional<control::Record> covering;
  refresh::with_retries(connections, view.name, [&] {
    const preflight::SourceInfo source = preflight::preview_source(connections.source(), view);
    const detect::ReadPoint point(connections.source(), source.catalog, source.plan);
    called = called.value_or(point.as_of());
    const bool streamed = is_shown_by_stream(connections.source(), config, view, source);
    const bool follows_target = source.plan.writes.owns().has_fields() &&
                                mongo::describe_deployment(connections.target()).has_oplog();
    const bson::Timestamp target_end =
        follows_target ? detect::time_of_latest_write(connections.target(), view.target) : bson::Timestamp{};
    for (bson::Owned examined;; std::this_thread::sleep_for(kPollInterval)) {
      const auto [deployment, record, target] = preflight::inspect_target(connections.target(), view);
      if (record && record->as_of && record->contents.definition == source.plan.definition &&
          record->contents.target_uuid == target.uuid) {
        const bool comparable =
            streamed && record->finished && record->contents.inputs == source.identity &&
            record->checkpoint != examined &&
            (!source.plan.follows_clock() || record->next_boundary.value_or(Date::max()) > called);
        if (record->as_of > called ||
            (comparable && nothing_is_pending(connections.source(), source, point, *record) &&
             nothing_is_overwritten(connections.target(), view, *record, target_end))) {
          covering = record;
        }
        if (comparable) examined = record->checkpoint;
      }
      if (covering || watch.elapsed() >= timeout) return;
    }
  });
  return covering;
}

}  // namespace viewtide::admin

#include "refresh/wait.h"

#include <thread>

#include "detect/change_stream.h"
#include "detect/stream_events.h"
#include "refresh/inspection.h"
#include "refresh/retry.h"

namespace viewtide::refresh {
namespace {

constexpr Duration kPollInterval{20};

// A checkpoint that is older than the call covers it all the same, if nothing was written in between.
bool nothing_is_pending(mongo::Client& client, const Source& source, const detect::ReadPoint& point,
                        const publish::Record& record) {
  const auto tracker = detect::make_stream_tracker(client, source.catalog, source.plan, point, 1);
  if (record.checkpoint["time"].as_timestamp() >= point.time()) return true;
  try {
    return tracker->changes(record.checkpoint, tracker->position())->next().empty();
  } catch (const detect::Discontinuity&) {
    return false;
  }
}

}  // namespace

std::optional<Date> wait_for_view(Connections& connections, const config::View& view, Duration timeout) {
  const Stopwatch watch;
  const Source source = preview_source(connections.source(), view);
  const detect::ReadPoint point(connections.source(), source.catalog, source.plan);
  // What a view of another file has yet to apply shows only in `as_of`.
  const bool streamed =
      source.plan.detection == plan::Detection::stream &&
      detect::Interest::of(source.catalog, source.plan).collections.size() == source.catalog.inputs.size() &&
      (!view.upstream_views.empty() ||
       publish::freshness_of_targets(connections.source(), source.catalog.inputs).as_of == Date::max());
  std::optional<Date> covered;
  bson::Owned examined;
  with_retries(connections, view.name, [&] {
    for (;; std::this_thread::sleep_for(kPollInterval)) {
      const auto record = publish::read_record(connections.target(), publish::RecordId::of(view));
      if (record && record->as_of && record->contents.definition == source.plan.definition) {
        const bool comparable = streamed && record->settled && record->contents.inputs == source.identity &&
                                record->checkpoint != examined;
        if (record->as_of > point.as_of() ||
            (comparable && nothing_is_pending(connections.source(), source, point, *record))) {
          covered = record->as_of;
        }
        if (comparable) examined = record->checkpoint;
      }
      if (covered || watch.elapsed() >= timeout) return;
    }
  });
  return covered;
}

}  // namespace viewtide::refresh

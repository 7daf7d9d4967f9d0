#include "admin/wait.h"

#include <algorithm>
#include <thread>

#include "bson/builder.h"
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

// The points in the source's oplog, and in the target's, that the view has to pass.
class ViewWait::Goal {
 public:
  Goal(config::Connections& connections, const config::Config& config, const config::View& view)
      : connections_(connections),
        view_(view),
        source_(preflight::preview_source(connections.source(), view)),
        point_(connections.source(), source_.catalog, source_.plan),
        is_streamed_(is_shown_by_stream(connections.source(), config, view, source_)) {
    if (source_.plan.writes.owns().has_fields() &&
        mongo::describe_deployment(connections.target()).has_oplog()) {
      target_end_ = detect::time_of_latest_write(connections.target(), view.target);
    }
  }

  Date as_of() const { return point_.as_of(); }

  bool is_reached(const control::Record& record, const mongo::Collection& target, Date called) {
    if (!record.as_of || record.contents.definition != source_.plan.definition ||
        record.contents.target_uuid != target.uuid) {
      return false;
    }
    if (record.as_of > called) return true;

    const bool is_comparable =
        is_streamed_ && record.finished && record.contents.inputs == source_.identity &&
        (!source_.plan.follows_clock() || record.next_boundary.value_or(Date::max()) > called);
    return is_comparable && std::exchange(examined_, record.checkpoint) != record.checkpoint &&
           nothing_is_pending(connections_.source(), source_, point_, record) &&
           nothing_is_overwritten(connections_.target(), view_, record, target_end_);
  }

 private:
  config::Connections& connections_;
  const config::View& view_;
  preflight::SourceInfo source_;
  detect::ReadPoint point_;
  bool is_streamed_;
  bson::Timestamp target_end_;
  bson::Owned examined_;  // the last checkpoint that fell short
};

ViewWait::ViewWait(config::Connections& connections, const config::Config& config, const config::View& view)
    : connections_(connections), config_(config), view_(view) {}

ViewWait::~ViewWait() = default;

// A failure discards the goal, whose points an election may have undone.
std::optional<control::Record> ViewWait::poll() {
  auto goal = goal_ ? std::move(goal_) : std::make_unique<Goal>(connections_, config_, view_);
  if (!called_) called_ = goal->as_of();
  const auto [deployment, record, target] = preflight::inspect_target(connections_.target(), view_);
  const bool is_reached = record && goal->is_reached(*record, target, *called_);
  goal_ = std::move(goal);
  return is_reached ? record : std::nullopt;
}

std::optional<control::Record> wait_for_view(config::Connections& connections, const config::Config& config,
                                             const config::View& view, Duration timeout) {
  const Stopwatch watch;
  ViewWait wait(connections, config, view);
  std::optional<control::Record> covering;
  refresh::with_retries(connections, view.name, [&] {
    for (covering = wait.poll(); !covering && watch.elapsed() < timeout; covering = wait.poll()) {
      std::this_thread::sleep_for(kPollInterval);
    }
  });
  return covering;
}

bson::Owned describe_coverage(const control::Record& record) {
  return bson::doc({{"as_of", format_date(record.as_of.value())},
                    {"quarantined", static_cast<int64_t>(record.quarantine.size())}});
}

}  // namespace viewtide::admin

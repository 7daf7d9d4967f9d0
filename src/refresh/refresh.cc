#include "refresh/refresh.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/pause_point.h"
#include "detect/change_stream.h"
#include "refresh/attempt.h"
#include "refresh/retry.h"

namespace viewtide::refresh {
namespace {

void stand_down_if_redefined(const Destination& destination, const plan::Plan& plan, const Request& request) {
  const auto& record = destination.record;
  if (record && record->definition != plan.definition &&
      record->defined_at > destination.deployment.now - request.since_start.elapsed() &&
      record->defined_at <= destination.deployment.now) {
    throw HeldElsewhere(
        "another worker redefined this view after we read the configuration; run again with the current "
        "file");
  }
}

// Whether the view is taking over rows that it did not write.
bool check_adoption(mongo::Client& client, const config::View& view, const Source& source,
                    const Destination& destination, const Request& request) {
  const auto& record = destination.record;
  if (check_target(client, view, source, destination) != Ownership::foreign) return false;
  if (request.adopt || (record && record->adopting && record->target == view.target.collection)) return true;
  throw Error(
      fmt::format("{0} holds rows that this view did not write. See what would change with `viewtide verify "
                  "{1}`, and take it over with `viewtide refresh --adopt {1}`",
                  view.target.full_name(), view.name));
}

class Refresher {
 public:
  Refresher(Connections& connections, const config::Config& config, const config::View& view,
            const Request& request)
      : connections_(connections),
        config_(config),
        view_(view),
        request_(request),
        id_(publish::RecordId::of(view)),
        folder_(config.state_dir, id_.database, id_.view) {}

  Outcome run() {
    const Stopwatch watch;
    try {
      with_retries(connections_, view_.name, [&] { attempt(); });
    } catch (const HeldElsewhere&) {
      throw;
    } catch (const Blocked& error) {
      note_failure("blocked", error);
      throw;
    } catch (const std::exception& error) {
      note_failure("failed", error);
      throw;
    }
    outcome_.seconds = watch.seconds();
    return outcome_;
  }

 private:
  void attempt() {
    mongo::Client& reader = connections_.source();
    mongo::Client& writer = connections_.target();
    const Destination destination = inspect_destination(writer, view_);
    if (destination.record) epoch_ = destination.record->epoch;
    const Source source = inspect_source(reader, view_);
    const plan::Plan& plan = source.plan;
    stand_down_if_redefined(destination, plan, request_);
    const bool adopting = check_adoption(writer, view_, source, destination, request_);
    if (!destination.record || destination.record->definition != plan.definition) {
      validate_pipeline(reader, view_, source);
      for (const std::string& warning : warnings_about(reader, source))
        log::warn(fmt::format("{}: {}", view_.name, warning));
    }

    detect::ReadPoint point(reader, source.catalog, plan);
    pause_point("slice_fixed");
    const publish::Lease lease(writer, id_, folder_.identity(), config_.lease);
    publish::Fence fence(writer, destination.deployment, id_, lease, destination.record,
                         {view_.target.collection, plan.definition, name_of(plan.strategy), adopting});
    epoch_ = fence.epoch();
    pause_point("leased");

    const auto tracker = plan.watchable
                             ? detect::make_stream_tracker(reader, source.catalog, point, view_.batch_size)
                             : nullptr;
    Delivery delivery(connections_, view_, source, destination, fence, {adopting, request_.confirmed},
                      outcome_.rows);
    outcome_.strategy = plan.strategy;
    const Attempt attempt{
        view_, source, folder_, reader, point, tracker.get(), delivery, request_.rescan_reason, outcome_};
    plan.strategy == plan::Strategy::delta ? refresh_by_delta(attempt) : refresh_in_full(attempt);
    outcome_.as_of = point.as_of();
  }

  void note_failure(std::string_view state, const std::exception& error) {
    if (epoch_) publish::note_failure(connections_.target(), id_, *epoch_, state, error.what());
  }

  Connections& connections_;
  const config::Config& config_;
  const config::View& view_;
  const Request& request_;
  publish::RecordId id_;
  state::Folder folder_;
  std::optional<int64_t> epoch_;  // the record's, as far as we know
  Outcome outcome_;
};

}  // namespace

std::string_view name_of(Mode mode) {
  switch (mode) {
    case Mode::build: return "build";
    case Mode::incremental: return "incremental";
    case Mode::rescan: return "rescan";
    case Mode::full: return "full";
    case Mode::idle: break;
  }
  return "idle";
}

Outcome refresh_view(Connections& connections, const config::Config& config, const config::View& view,
                     const Request& request) {
  return Refresher(connections, config, view, request).run();
}

}  // namespace viewtide::refresh

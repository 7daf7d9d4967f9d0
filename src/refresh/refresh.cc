#include "refresh/refresh.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/pause_point.h"
#include "base/text.h"
#include "bson/builder.h"
#include "detect/change_stream.h"
#include "publish/history.h"
#include "publish/merge.h"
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
    add_to_history({});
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
      for (const std::string& warning : warnings_about(reader, view_, source)) {
        log::warn(fmt::format("{}: {}", view_.name, warning));
      }
    }
    if (!plan.prerequisite.empty()) {
      throw Error(
          fmt::format("`bucket` needs pre-images to see which bucket a document has left. Run {}, or follow "
                      "the source by a watermark",
                      plan.prerequisite));
    }

    const Freezing freezing = Freezing::of(view_, plan, destination.record, source.catalog.deployment.now);
    if (freezing.abandons_history && destination.target.exists() && !request_.confirmed) {
      throw Blocked(
          fmt::format("{} has frozen rows, and with `freeze_after` gone or the buckets' key changed they "
                      "would be rebuilt from what the source still has. Undo the edit, or copy the rows and "
                      "run `viewtide rebuild --yes {}`",
                      view_.target.full_name(), view_.name));
    }

    detect::ReadPoint point(reader, source.catalog, plan);
    pause_point("slice_fixed");
    const publish::Lease lease(writer, id_, folder_.identity(), config_.lease);
    const bool was_merging = destination.record && destination.record->merging;
    publish::Fence fence(writer, destination.deployment, id_, lease, destination.record,
                         {view_.target.collection, plan.definition, name_of(plan.strategy), adopting,
                          was_merging || plan.buckets});
    epoch_ = fence.epoch();
    leased_ = true;
    if (was_merging) publish::stop_merges(writer, id_);
    pause_point("leased");

    publish::Quarantine quarantine(view_.on_error);
    Delivery delivery(connections_, view_, source, destination, fence, {adopting, request_.confirmed},
                      quarantine, outcome_.rows);
    if (request_.stretch) delivery.note("backfill", request_.stretch->progress);
    delivery.note("freezing", freezing.for_record);
    run_strategy(source, point, delivery, quarantine, freezing);
    outcome_.quarantined = static_cast<int64_t>(quarantine.size());
  }

  void run_strategy(const Source& source, detect::ReadPoint& point, Delivery& delivery,
                    publish::Quarantine& quarantine, const Freezing& freezing) {
    const plan::Plan& plan = source.plan;
    outcome_.strategy = plan.strategy;
    outcome_.as_of = point.as_of();
    std::unique_ptr<detect::Tracker> tracker;
    detect::WatermarkTracker* watermark = nullptr;
    if (plan.detection == plan::Detection::stream) {
      tracker =
          detect::make_stream_tracker(connections_.source(), source.catalog, plan, point, view_.batch_size);
    } else if (plan.detection == plan::Detection::watermark) {
      // Until an edit has been published in full, the checkpoint may be of another field.
      const bool continues = !delivery.doubt() && delivery.record().settled && request_.rescan_reason.empty();
      tracker = std::make_unique<detect::WatermarkTracker>(
          point, view_, source.catalog.inputs.front(),
          continues ? delivery.record().checkpoint : bson::Owned());
      watermark = static_cast<detect::WatermarkTracker*>(tracker.get());
    }
    if (tracker) outcome_.slice_end = tracker->position();
    report_odd_stamps(watermark, delivery);

    const Attempt attempt{view_,      source,        folder_,   connections_.source(),
                          point,      tracker.get(), watermark, delivery,
                          quarantine, request_,      freezing,  outcome_};
    if (plan.strategy == plan::Strategy::delta) {
      refresh_by_delta(attempt);
    } else {
      state::remove_directory(folder_.store_path());  // from a time when the view ran as `delta`
      plan.buckets ? refresh_by_buckets(attempt) : refresh_in_full(attempt);
    }
    // Only `delta` follows the point when it advances.
    if (plan.strategy != plan::Strategy::delta) return;
    outcome_.as_of = point.as_of();
    outcome_.slice_end = tracker->position();
  }

  void report_odd_stamps(const detect::WatermarkTracker* watermark, Delivery& delivery) {
    if (watermark == nullptr) return delivery.note("oddStamps", nullptr);
    const detect::OddStamps& odd = outcome_.odd_stamps = watermark->odd_stamps();
    delivery.note("oddStamps", odd.to_bson());
    if (odd.total() == 0) return;
    log::warn(fmt::format(
        "{}: `{}` is missing in {}, of another type in {}, and in the future in {}. Those documents are in "
        "the view, but every refresh reads them again until their stamps are mended",
        view_.name, view_.watermark->field, counted(odd.missing, "document"), odd.other_type, odd.future));
  }

  void note_failure(std::string_view state, const std::exception& error) {
    if (epoch_) publish::note_failure(connections_.target(), id_, *epoch_, state, error.what());
    add_to_history(bson::Owned(error.what()));
  }

  void add_to_history(const bson::Owned& error) {
    outcome_.seconds = watch_.seconds();
    if (leased_) {
      publish::add_to_history(connections_.target(), id_, *epoch_,
                              bson::with(outcome_.to_bson(), "error", error));
    }
  }

  Connections& connections_;
  const config::Config& config_;
  const config::View& view_;
  const Request& request_;
  publish::RecordId id_;
  state::Folder folder_;
  std::optional<int64_t> epoch_;  // the record's, as far as we know
  bool leased_ = false;
  Stopwatch watch_;
  Outcome outcome_;
};

}  // namespace

bson::Owned Stretch::filter(const config::View& view) const {
  return bson::doc(view.time_field.value_or(""), bson::doc({{"$gte", from}, {"$lt", to}}));
}

Outcome refresh_view(Connections& connections, const config::Config& config, const config::View& view,
                     const Request& request) {
  return Refresher(connections, config, view, request).run();
}

}  // namespace viewtide::refresh

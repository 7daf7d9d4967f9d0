#include "publish/checkpointer.h"

#include <algorithm>

#include "bson/builder.h"
#include "control/history.h"
#include "preflight/restores.h"

namespace viewtide::publish {

using bson::doc;
using control::RescanCause;
using control::RescanReason;

bson::Owned Publication::unfinished() const {
  control::Contents now = contents;
  now.owns = owns();
  return doc({{"contents", now.to_bson()},
              {"adopting", adopting},
              {"settled", false},
              {"freezing", freezing},
              {"feed", feed->unfinished()}});
}

bson::Owned Publication::finished() const {
  control::Contents now = contents;
  now.owns = owns_at_end.value_or(owns());
  return bson::joined(
      doc({{"contents", now.to_bson()}, {"adopting", false}, {"settled", true}, {"feed", feed->finished()}}),
      checkpoint());
}

Checkpointer::Checkpointer(config::Connections& connections, const config::View& view,
                           const preflight::Preflight& checked, const control::Request& request,
                           const detect::ReadPoint& point, Permit permit,
                           const control::Quarantine& quarantine)
    : connections_(connections),
      view_(view),
      checked_(checked),
      request_(request),
      point_(point),
      permit_(std::move(permit)),
      quarantine_(quarantine) {
  if (request.backfill) note("backfill", request.backfill->progress);
  if (request.drift) note("reconciledAt", point.as_of());
  note("freezing", checked.freezing.for_record);
}

control::Fence& Checkpointer::fence() const {
  if (is_standby()) throw NeedsLease();
  return *permit_.fence;
}

// Such a release also did not look beneath a MongoDB view.
bool Checkpointer::is_upgraded() const {
  const control::Contents& contents = record_.contents;
  return !is_adopting() && contents.definition == source_.plan.definition_in_full &&
         contents.target_uuid == checked_.target_info.target.uuid &&
         (contents.inputs == source_.identity
              ? contents.definition != source_.plan.definition && !view_.strategy
              : source_.identity.starts_with(contents.inputs + "+"));
}

std::optional<RescanReason> Checkpointer::reason_to_rescan() const {
  const control::Contents& contents = record_.contents;
  if (is_adopting()) return RescanReason{RescanCause::target, "the target is being adopted"};
  if (is_first()) return RescanReason{RescanCause::target, "the view is new"};
  if (is_upgraded()) {
    return RescanReason{RescanCause::definition,
                        "the view was kept in full, and its changes can now be followed"};
  }
  if (contents.definition != source_.plan.definition) {
    return RescanReason{RescanCause::definition, "the definition was edited"};
  }
  if (contents.inputs != source_.identity) {
    return RescanReason{RescanCause::source, "the source was replaced"};
  }
  if (contents.target_uuid != checked_.target_info.target.uuid) {
    return RescanReason{RescanCause::target, "the target was dropped or replaced"};
  }
  return restored_;
}

void Checkpointer::take_note_of(const RescanReason& reason) {
  if (reason.cause == RescanCause::source) restored_ = reason;
}

std::optional<RescanReason> Checkpointer::find_restore_since(const detect::Provenance& earlier) const {
  return preflight::find_restored_input(connections_.source(), provenance(), earlier, preflight::Kept::apart);
}

void Checkpointer::check_inputs() const { preflight::check_not_replaced(connections_.source(), source_); }

std::optional<int64_t> Checkpointer::rows_written_by_views() const {
  return control::rows_written_since(connections_.source(), record_.as_of.value_or(Date()));
}

bool Checkpointer::sweep_is_due() const {
  using Sweep = control::Request::Sweep;
  const auto interval = source_.plan.sweep_interval();
  if (!interval || notes_["sweptAt"].present()) return false;
  if (request_.sweep != Sweep::if_due) return request_.sweep == Sweep::now;
  const Date now = point_.as_of();
  // With no slack, a refresh at the same interval would come a moment too early half of the time.
  return !record_.swept_at || now - *record_.swept_at >= *interval - *interval / 20 ||
         now < *record_.swept_at;
}

void Checkpointer::note_sweep() {
  if (std::ranges::any_of(source_.plan.watermarks,
                          [](const auto& watermark) { return watermark.has_value(); })) {
    note("sweptAt", point_.as_of());
  }
}

void Checkpointer::note(std::string_view field, const bson::Owned& value) {
  notes_ = bson::with(notes_, field, value);
}

void Checkpointer::announce_build(const std::optional<RescanReason>& rescan) const {
  const bson::Owned last_rescan =
      rescan ? doc({{"at", point_.as_of()}, {"reason", rescan->text}}) : bson::Owned();
  fence().set(doc({{"state", "building"}, {"error", nullptr}, {"lastRescan", last_rescan}}));
}

int64_t Checkpointer::announce_repair() {
  fence().set(doc("repairs", record_.repairs + 1));
  return ++record_.repairs;
}

void Checkpointer::mark_unfinished() const { fence().set(publication("", {}).unfinished()); }

void Checkpointer::commit(const Checkpoint& checkpoint) const {
  fence().set(publication(record_.contents.version, checkpoint).finished());
}

Publication Checkpointer::publication(const std::string& version, const Checkpoint& checkpoint) const {
  const plan::Ownership& planned = source_.plan.writes.owns();
  // Frozen rows keep the fields of an earlier definition.
  const bool clears_others = planned.kind == plan::Ownership::Kind::listed_fields && !view_.freeze_after;
  return {.contents = {.target = view_.target.collection,
                       .target_uuid = checked_.target_info.target.uuid,
                       .definition = source_.plan.definition,
                       .inputs = source_.identity,
                       .version = version,
                       .of_inputs = provenance(),
                       .of_target = checked_.of_target},
          .owns = [this] { return owns_; },
          .owns_at_end = clears_others ? std::optional(planned) : std::nullopt,
          .freezing = is_adopting() ? checked_.freezing.for_record : bson::Owned(),
          .adopting = must_lose_nothing(),
          .checkpoint = [this, checkpoint] { return checkpoint_fields(checkpoint); },
          .feed = feed_.get()};
}

bson::Owned Checkpointer::checkpoint_fields(const Checkpoint& checkpoint) const {
  const control::Freshness freshness =
      source_.upstream.of_reader(view_, source_.plan.strategy(), checkpoint.as_of);
  return bson::joined(notes_,
                      doc({{"state", quarantine_.size() == 0 ? "fresh" : "incomplete"},
                           {"quarantine", quarantine_.to_bson()},
                           {"merging", false},
                           {"error", nullptr},
                           {"asOf", freshness.as_of},
                           {"staleAt", control::storable(freshness.stale_at)},
                           {"dueAt", control::storable(freshness.due_at)},
                           {"refreshedAt", checkpoint.as_of},
                           {"checkpoint", checkpoint.position.present() ? checkpoint.position : doc()}}));
}

}  // namespace viewtide::publish

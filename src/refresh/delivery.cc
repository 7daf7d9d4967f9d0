#include "refresh/delivery.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/progress.h"
#include "base/text.h"
#include "bson/builder.h"
#include "mongo/cursor.h"
#include "plan/lineage.h"
#include "publish/indexes.h"
#include "publish/staging.h"

namespace viewtide::refresh {
namespace {

using bson::doc;
using plan::top_level;

bson::Owned key_projection(const config::View& view) {
  bson::Owned projection = doc();
  for (const std::string& field : view.key) projection = bson::with(projection, top_level(field), 1);
  return projection;
}

void strike(Delivery::FieldNames& fields, bson::Value document) {
  for (const bson::Field& field : document) {
    if (const auto found = fields.find(top_level(field.name)); found != fields.end()) fields.erase(found);
  }
}

}  // namespace

Delivery::Delivery(Connections& connections, const config::View& view, const Source& source,
                   const Destination& destination, publish::Fence& fence, Consent consent,
                   publish::Quarantine& quarantine, publish::RowCounts& counts)
    : connections_(connections),
      view_(view),
      source_(source),
      destination_(destination),
      fence_(fence),
      consent_(consent),
      quarantine_(quarantine),
      counts_(counts),
      record_(destination.record.value_or(publish::Record{})) {}

std::optional<Doubt> Delivery::doubt() const {
  if (consent_.adopting) return Doubt{Cause::target, "the target is being adopted"};
  if (is_first()) return Doubt{Cause::target, "the view is new"};
  if (is_upgraded()) {
    return Doubt{Cause::definition, "the view was kept in full, and its changes can now be followed"};
  }
  if (record_.contents.definition != source_.plan.definition) {
    return Doubt{Cause::definition, "the definition was edited"};
  }
  if (record_.contents.inputs != source_.identity) return Doubt{Cause::source, "the source was replaced"};
  if (record_.contents.target_uuid != destination_.target.uuid) {
    return Doubt{Cause::target, "the target was dropped or replaced"};
  }
  return std::nullopt;
}

// An older release ran more views as `full`, and did not look beneath a MongoDB view. Rows may now get other
// _ids of our making, which is no damage.
bool Delivery::is_upgraded() const {
  const publish::Contents& contents = record_.contents;
  return !consent_.adopting && contents.definition == source_.plan.definition_in_full &&
         contents.target_uuid == destination_.target.uuid &&
         (contents.inputs == source_.identity
              ? contents.definition != source_.plan.definition && !view_.strategy
              : source_.identity.starts_with(contents.inputs + "+"));
}

void Delivery::announce_build() { fence_.set(doc({{"state", "building"}, {"error", nullptr}})); }

void Delivery::note(std::string_view field, const bson::Owned& value) {
  notes_ = bson::with(notes_, field, value);
}

bool Delivery::sweep_is_due(Date now) const {
  const auto interval = source_.plan.sweep_interval();
  if (!interval || notes_["sweptAt"].present()) return false;
  // With no slack, a refresh at the same interval would come a moment too early half of the time.
  return !record_.swept_at || now - *record_.swept_at >= *interval - *interval / 20 ||
         now < *record_.swept_at;
}

void Delivery::note_sweep(Date began) {
  if (std::ranges::any_of(source_.plan.watermarks,
                          [](const auto& watermark) { return watermark.has_value(); })) {
    note("sweptAt", began);
  }
}

void Delivery::compare(delta::Outbox& outbox) {
  if (!target_exists()) return;
  mongo::Client& client = connections_.target();
  const bool check_fields = checks_fields();
  Progress progress(view_.name + ": comparing", "rows", mongo::estimate_count(client, view_.target));
  FieldNames fields;
  int64_t rows = 0;
  int64_t extra = 0;
  const bson::Owned query = doc({{"find", view_.target.collection},
                                 {"projection", check_fields ? doc() : key_projection(view_)},
                                 {"readConcern", doc("level", "local")}});
  mongo::Cursor(client, view_.target.database, query).for_each([&](bson::Value row) {
    if (check_fields) {
      for (const bson::Field& field : row) fields.emplace(field.name);
    }
    ++rows;
    extra += outbox.add_if_absent(row) ? 1 : 0;
    progress.advance(1);
  });
  outbox.commit();
  if (check_fields) outbox.for_each_document([&](bson::Value row) { strike(fields, row); });
  guard({.rows = rows, .extra = extra, .foreign_fields = std::move(fields)});
}

void Delivery::guard(Damage damage) const {
  const int64_t rows = damage.rows;
  const int64_t extra = damage.extra;
  FieldNames fields = std::move(damage.foreign_fields);
  // A field that the last stage names is the pipeline's, even if no row has it today.
  fields.erase("_id");
  if (const auto stages = plan::stages_of(view_.pipeline);
      !stages.empty() && !plan::is_exclusion(stages.back())) {
    strike(fields, stages.back().name == "$group" ? bson::Value(stages.back().body)
                                                  : plan::assignments(stages.back()));
  }

  const std::string way_on = fmt::format(
      "See what differs with `viewtide verify {0}`; to go ahead, run `viewtide rebuild --yes {0}`",
      view_.name);
  if (checks_fields() && rows > 0 && extra == rows && one_of("_id", view_.key) &&
      !plan::gives_id(plan::stages_of(view_.pipeline))) {
    throw Blocked(fmt::format(
        "the pipeline gives no _id, so the rows of {0} cannot be matched, and would all be replaced. Set "
        "`key` to the fields that tell them apart, or run `viewtide rebuild --yes {1}`",
        view_.target.full_name(), view_.name));
  }
  if (!fields.empty()) {
    throw Blocked(fmt::format(
        "rows of {} have fields that the pipeline never writes ({}), which adopting it would erase. {}",
        view_.target.full_name(), shortened(join({fields.begin(), fields.end()}), 200), way_on));
  }
  if (const auto cause = doubt();
      cause && !consent_.confirmed && !is_upgraded() && view_.max_delete.exceeded_by(extra, rows)) {
    throw Blocked(
        fmt::format("{}, and going on would delete {} of the {} rows of {}, which is more than `max_delete`. "
                    "Nothing was written. {}",
                    cause->reason, extra, rows, view_.target.full_name(), way_on));
  }
}

void Delivery::publish(delta::Outbox& outbox, const std::string& version, const Checkpoint& checkpoint) {
  mongo::Client& client = connections_.target();
  check_not_replaced(connections_.source(), source_);
  publish::Publisher publisher(client, fence_, view_, outbox, row_format(checkpoint.as_of), quarantine_,
                               counts_);
  if (!target_exists()) {
    return publish::create_target(client, fence_, view_, source_.plan.collation,
                                  publication(version, checkpoint),
                                  [&](const mongo::Namespace& staging) { publisher.fill(staging); });
  }
  if (mongo::describe_collection(client, view_.target).uuid != destination_.target.uuid) {
    throw Overtaken("the target was dropped or replaced during the refresh");
  }
  const bool aligned = try_to_align_indexes();
  publisher.publish(destination_.target, publication(version, checkpoint));
  if (!aligned) align_indexes();
}

void Delivery::create_target(const Checkpoint& checkpoint,
                             const std::function<void(const mongo::Namespace&)>& fill) {
  publish::create_target(connections_.target(), fence_, view_, source_.plan.collation,
                         publication("", checkpoint), [&](const mongo::Namespace& staging) {
                           fill(staging);
                           check_not_replaced(connections_.source(), source_);
                         });
}

publish::RowFormat Delivery::row_format(Date now) const {
  return {delta::RowKey(view_.key), source_.plan.stamps, now,
          publish::routing_of(connections_.target(), destination_.deployment, destination_.target)};
}

void Delivery::align_indexes() {
  if (!target_exists() || indexes_aligned_) return;
  publish::align_indexes(connections_.target(), fence_, view_, destination_.target, record_.indexes);
  indexes_aligned_ = true;
}

void Delivery::unsettle() { fence_.set(publication("", {}).unfinished()); }

void Delivery::write_rows(const std::function<void(const publish::Send&)>& writes) {
  fence_.set_with(doc(), writes);
}

void Delivery::settle(const Checkpoint& checkpoint) {
  align_indexes();
  fence_.set(publication(record_.contents.version, checkpoint).finished());
}

publish::Publication Delivery::publication(const std::string& version, const Checkpoint& checkpoint) const {
  return {.contents = {.target = view_.target.collection,
                       .target_uuid = destination_.target.uuid,
                       .definition = source_.plan.definition,
                       .inputs = source_.identity,
                       .version = version},
          .checkpoint = [this, checkpoint] { return checkpoint_fields(checkpoint); }};
}

// A unique index may have to wait until the rows that break it are gone.
bool Delivery::try_to_align_indexes() {
  try {
    align_indexes();
    return true;
  } catch (const mongo::Error& error) {
    if (error.code() != mongo::code::kDuplicateKey) throw;
    return false;
  }
}

bson::Owned Delivery::checkpoint_fields(const Checkpoint& checkpoint) const {
  const Date as_of = std::min(checkpoint.as_of, source_.upstream.as_of);
  // A view that sets no limit of its own may lag as much as what it reads.
  const Date stale_at = (view_.max_lag ? as_of : checkpoint.as_of) + view_.allowed_lag(source_.plan.strategy);
  return bson::joined(notes_,
                      doc({{"state", quarantine_.size() == 0 ? "fresh" : "incomplete"},
                           {"quarantine", quarantine_.to_bson()},
                           {"merging", false},
                           {"error", nullptr},
                           {"asOf", as_of},
                           {"staleAt", std::min(stale_at, source_.upstream.stale_at)},
                           {"checkpoint", checkpoint.position.present() ? checkpoint.position : doc()}}));
}

}  // namespace viewtide::refresh

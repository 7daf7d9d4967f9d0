#include "refresh/delivery.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/progress.h"
#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "mongo/cursor.h"
#include "publish/indexes.h"
#include "publish/merge.h"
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

// A collection keeps the collation that it was made with.
std::string advice_on_collation(const config::View& view, const plan::Plan& plan,
                                const mongo::Collection& target) {
  const bson::Value locale = target.collation()["locale"];
  if (!locale.present() || bson::with(target.collation(), "version", {}) == plan.collation) return "";
  return fmt::format(
      "the target has the collation {{ locale: {}, ... }}, which may take two of the view's keys for one. To "
      "make it "
      "anew with the pipeline's, {}run `viewtide drop --delete-target {}` and refresh. ",
      bson::to_text(locale), view.freeze_after ? "copy its frozen rows elsewhere, " : "", view.name);
}

}  // namespace

Delivery::Delivery(Connections& connections, const config::View& view, const Admission& admission,
                   const Request& request, const detect::ReadPoint& point, publish::Fence& fence,
                   publish::Quarantine& quarantine, publish::RowCounts& counts)
    : connections_(connections),
      view_(view),
      admission_(admission),
      source_(admission.source),
      destination_(admission.destination),
      request_(request),
      point_(point),
      fence_(fence),
      quarantine_(quarantine),
      counts_(counts),
      record_(destination_.record.value_or(publish::Record{})),
      restored_(admission.restored) {}

std::optional<Doubt> Delivery::doubt() const {
  if (is_adopting()) return Doubt{Cause::target, "the target is being adopted"};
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
  return restored_;
}

void Delivery::take_note_of(const Doubt& doubt) {
  if (doubt.cause == Cause::source) restored_ = doubt;
}

// An older release ran more views as `full`, and did not look beneath a MongoDB view. Rows may now get other
// _ids of our making, which is no damage.
bool Delivery::is_upgraded() const {
  const publish::Contents& contents = record_.contents;
  return !is_adopting() && contents.definition == source_.plan.definition_in_full &&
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
  if (request_.sweep != Request::Sweep::if_due) return request_.sweep == Request::Sweep::now;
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
  const bool adopting = must_lose_nothing();
  Progress progress(view_.name + ": comparing", "rows", mongo::estimate_count(client, view_.target));
  Damage damage;
  const bson::Owned query = doc({{"find", view_.target.collection},
                                 {"projection", adopting ? doc() : key_projection(view_)},
                                 {"readConcern", doc("level", "local")}});
  mongo::Cursor(client, view_.target.database, query).for_each([&](bson::Value row) {
    if (adopting) {
      for (const bson::Field& field : row) damage.foreign_fields.emplace(field.name);
    }
    ++damage.rows;
    if (outbox.add_if_absent(row)) damage.add_deletes(outbox.row_key().values_of(row));
    progress.advance(1);
  });
  outbox.commit();
  if (adopting) {
    outbox.for_each_row([&](const delta::Row& row) {
      // If this halts the view, it says more than the guard would.
      if (!row.flaw.empty()) quarantine_.add(publish::RowRefused(row, row.flaw).rejection());
      damage.spare_fields_of(row.document);
    });
    if (!one_of("_id", view_.key)) count_twins(outbox, damage);
  }
  guard(std::move(damage));
}

// Of the target's rows that share a key, only one would stay.
void Delivery::count_twins(const delta::Outbox& outbox, Damage& damage) const {
  const delta::RowKey& key = outbox.row_key();
  const bson::Owned pipeline =
      bson::array({doc("$group", doc({{"_id", publish::key_expression(key)}, {"rows", doc("$sum", 1)}})),
                   doc("$match", doc("rows", doc("$gt", 1)))});
  mongo::Cursor(client(), view_.target.database, mongo::aggregate_command(view_.target, pipeline))
      .for_each([&](bson::Value twins) {
        if (!outbox.has_row(delta::RowKey::encode(twins["_id"]))) return;  // all of them are counted
        damage.add_deletes(publish::named_key(key, twins["_id"]), twins["rows"].as_int64() - 1);
      });
}

void Delivery::guard(Damage damage) const {
  if (request_.confirmed) return;
  // A target that was empty when it was inspected may have been filled since.
  if (is_adopting() || is_first()) return guard_adoption(connections_, view_, source_, std::move(damage));
  if (const auto cause = doubt(); cause && !is_upgraded()) guard_rescan(view_, *cause, damage);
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
          publish::routing_of(connections_.target(), destination_.deployment, destination_.target),
          advice_on_collation(view_, source_.plan, destination_.target)};
}

void Delivery::align_indexes() {
  if (!target_exists() || indexes_aligned_) return;
  publish::align_indexes(connections_.target(), fence_, view_, destination_.target, record_.indexes);
  indexes_aligned_ = true;
}

// Adopted rows are frozen from here on, also if this refresh is cut short.
void Delivery::unsettle() {
  fence_.set(bson::with(publication("", {}).unfinished(), "freezing",
                        is_adopting() ? admission_.freezing.for_record : bson::Owned()));
}

void Delivery::write_rows(const std::function<void(const publish::Send&)>& writes) try {
  fence_.set_with(doc(), writes);
} catch (const mongo::Error& error) {
  error.rethrow_as_no_fault_of_data();  // a row's own fault comes as RowRefused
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
                       .version = version,
                       .of_inputs = provenance(),
                       .of_target = admission_.of_target},
          .adopting = must_lose_nothing(),
          .checkpoint = [this, checkpoint] { return checkpoint_fields(checkpoint); }};
}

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

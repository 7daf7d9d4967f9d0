#include "publish/collection_target.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/progress.h"
#include "base/text.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "bson/print.h"
#include "mongo/error.h"
#include "mongo/filters.h"
#include "plan/analysis/row_shape.h"
#include "publish/indexes.h"
#include "publish/merge.h"
#include "publish/outbox_writer.h"
#include "publish/row_query_writer.h"
#include "publish/staging.h"

namespace viewtide::publish {
namespace {

using bson::doc;

bson::Owned key_projection(const config::View& view) {
  bson::Owned projection = doc();
  for (const std::string& field : view.key) projection = bson::with(projection, plan::top_level(field), 1);
  return projection;
}

// Whether a document that has no row has to be written. What that would lose is added to `impact`.
bool vacates(const RowMerger& merger, bson::Value document, RescanImpact& impact) try {
  const bson::Owned wanted = merger.vacated(document);
  if (wanted == document) return false;
  if (merger.holds_row(document)) impact.add_loss(merger.key().values_of(document), wanted);
  return true;
} catch (const Unmergeable&) {
  return true;  // it is refused as it is written
}

// A collection keeps the collation that it was made with.
std::string advice_on_collation(const config::View& view, const plan::Plan& plan,
                                const mongo::Collection& target) {
  const bson::Value locale = target.collation()["locale"];
  // The server has filled in the options that the pipeline leaves out.
  const bool is_as_wanted =
      plan.target_collation.present() &&
      !plan::any_field(plan.target_collation, [&](const bson::Field& option) {
        return bson::ordered_key(option.value) != bson::ordered_key(target.collation()[option.name]);
      });
  if (!locale.present() || is_as_wanted) return "";
  return fmt::format(
      "the target has the collation {{ locale: {}, ... }}, which may take two of the view's keys for one. To "
      "make it "
      "anew with the pipeline's, {}run `viewtide drop --delete-target {}` and refresh. ",
      bson::to_text(locale), view.freeze_after ? "copy its frozen rows elsewhere, " : "", view.name);
}

std::string advice_on_owns_rows(const config::View& view) {
  if (!view.owns_rows.present()) return "";
  return "a document that does not match `owns_rows` may have this key. If it is one of the view's, as after "
         "an "
         "edit of `owns_rows`, update it so that it matches. ";
}

}  // namespace

CollectionTarget::CollectionTarget(config::Connections& connections, const config::View& view,
                                   const preflight::Preflight& checked, const control::Request& request,
                                   evaluate::Evaluator& evaluator, Checkpointer& checkpointer,
                                   detect::TargetTracker* tracker, control::Quarantine& quarantine,
                                   control::RowCounts& counts)
    : connections_(connections),
      view_(view),
      checked_(checked),
      request_(request),
      evaluator_(evaluator),
      checkpointer_(checkpointer),
      quarantine_(quarantine),
      counts_(counts),
      overwrites_(checked, checkpointer, tracker) {}

void CollectionTarget::guard(RescanImpact impact) const {
  if (checkpointer_.is_confirmed()) return;
  // A target that was empty when it was inspected may have been filled since.
  if (checkpointer_.is_adopting() || checkpointer_.is_first()) {
    return guard_adoption(connections_, view_, checked_.source, std::move(impact));
  }
  if (const auto reason = checkpointer_.reason_to_rescan(); reason && !checkpointer_.is_upgraded()) {
    guard_rescan(view_, *reason, impact);
  }
}

void CollectionTarget::compare(dataflow::Outbox& outbox) {
  if (!exists()) return;
  mongo::Client& client = connections_.target();
  const RowMerger& merger = format().merger;
  const plan::Ownership& owns = merger.owns();
  if (owns.kind == plan::Ownership::Kind::produced_fields) take_fields_of(outbox);
  if (const plan::DeltaPlan* delta = checked_.source.plan.delta();
      delta != nullptr && owns.inserts && !plan::always_gives(delta->stages, "_id")) {
    offer_ids(outbox);
  }
  const bool adopting = checkpointer_.must_lose_nothing();
  const bool may_erase_fields = adopting && (!owns.has_fields() || owns.replaces);
  const bson::Owned& frozen = format().frozen.query;
  Progress progress(view_.name + ": comparing", "rows", mongo::estimate_count(client, view_.target));
  RescanImpact impact;
  const bson::Owned query =
      doc({{"find", view_.target.collection},
           {"filter", mongo::all_of({may_erase_fields ? owns.filter : merger.scope(),
                                     frozen.present() ? doc("$nor", bson::array({frozen})) : bson::Owned()})},
           {"projection",
            merger.deletes_absent_rows() && !adopting ? key_projection(view_) : format().projection()},
           {"readConcern", doc("level", "local")}});
  const auto expect = [&](bson::Value batch) { outbox.row_key().expect(bson::elements_of(batch)); };
  mongo::Cursor(client, view_.target.database, query).for_each(expect, [&](bson::Value document) {
    const bson::Owned key_values = outbox.row_key().values_of(document);
    const bool has_row = merger.can_match(key_values) && outbox.has_row(outbox.row_key().encode(key_values));
    if (may_erase_fields && (has_row || merger.deletes_absent_rows())) {
      for (const bson::Field& field : document) impact.foreign_fields.emplace(field.name);
    }
    if (merger.holds_row(document)) ++impact.rows;
    if (!has_row && vacates(merger, document, impact)) outbox.add_key(key_values);
    progress.advance(1);
  });
  outbox.commit();
  if (adopting) weigh_adoption(outbox, impact);
  guard(std::move(impact));
}

void CollectionTarget::offer_ids(dataflow::Outbox& outbox) {
  const auto documents = [&](const std::function<void(bson::Value)>& visit) {
    const bson::Owned query = doc({{"find", view_.target.collection},
                                   {"filter", view_.owns_rows},
                                   {"readConcern", doc("level", "local")}});
    mongo::Cursor(connections_.target(), view_.target.database, query).for_each(visit);
  };
  outbox.inherit_ids(documents, format().merger.now_fields());
}

void CollectionTarget::take_fields_of(const dataflow::Outbox& outbox) {
  plan::Paths fields;
  outbox.for_each_row(
      [&](const dataflow::Row& row) { format().merger.find_new_fields(row.document, fields); });
  if (!fields.empty()) take_fields(fields);
}

void CollectionTarget::weigh_adoption(const dataflow::Outbox& outbox, RescanImpact& impact) {
  outbox.for_each_row([&](const dataflow::Row& row) {
    // If this halts the view, it says more than the guard would.
    if (!row.flaw.empty()) quarantine_.add(RowRefused(row, row.flaw).rejection());
    impact.spare_fields_of(row.document);
  });
  if (!one_of("_id", view_.key) && checked_.owns.inserts) count_duplicate_keys(outbox, impact);
}

// Of the target's rows that share a key, only one would stay.
void CollectionTarget::count_duplicate_keys(const dataflow::Outbox& outbox, RescanImpact& impact) const {
  const dataflow::RowKey& key = outbox.row_key();
  const bson::Owned pipeline =
      bson::array({doc("$match", mongo::all_of({view_.owns_rows})),
                   doc("$group", doc({{"_id", key_expression(key)}, {"rows", doc("$sum", 1)}})),
                   doc("$match", doc("rows", doc("$gt", 1)))});
  mongo::Cursor(connections_.target(), view_.target.database,
                mongo::aggregate_command(view_.target, pipeline))
      .for_each([&](bson::Value twins) {
        if (!outbox.has_row(outbox.row_key().encode(twins["_id"]))) return;  // all of them are counted
        impact.add_deletes(named_key(key, twins["_id"]), twins["rows"].as_int64() - 1);
      });
}

void CollectionTarget::publish(dataflow::Outbox& outbox, const std::string& version,
                               const Checkpoint& checkpoint) {
  mongo::Client& client = connections_.target();
  checkpointer_.check_inputs();
  const Publication publication = checkpointer_.publication(version, checkpoint);
  format().now = checkpoint.as_of;
  OutboxWriter writer(client, checkpointer_.fence(), view_, outbox, format(), quarantine_, counts_);
  if (!exists()) {
    if (!checked_.owns.inserts) return checkpointer_.fence().set(publication.finished());
    return create_target(
        client, checkpointer_.fence(), view_, checked_.source.plan.target_collation, publication,
        [&](const mongo::Namespace& staging) { writer.fill(staging, checkpointer_.permit().make_room); });
  }
  if (mongo::describe_collection(client, view_.target).uuid != collection_.uuid) {
    throw ConcurrentChange("the target was dropped or replaced during the refresh");
  }
  const bool aligned = try_to_align_indexes();
  writer.publish(collection_, publication);
  if (!aligned) align_indexes();
}

QueryWriter& CollectionTarget::query_writer() {
  if (!query_writer_) query_writer_ = writer_into(view_.target);
  return *query_writer_;
}

void CollectionTarget::create(const Checkpoint& checkpoint, const std::function<void(QueryWriter&)>& fill) {
  if (!checked_.owns.inserts) return checkpointer_.commit(checkpoint);
  create_target(connections_.target(), checkpointer_.fence(), view_, checked_.source.plan.target_collation,
                checkpointer_.publication("", checkpoint), [&](const mongo::Namespace& staging) {
                  fill(*writer_into(staging));
                  checkpointer_.check_inputs();
                });
}

void CollectionTarget::align_indexes() {
  if (!exists() || indexes_aligned_) return;
  publish::align_indexes(connections_.target(), checkpointer_.fence(), wanted_indexes(view_, checked_.owns),
                         collection_, our_indexes_);
  indexes_aligned_ = true;
}

bool CollectionTarget::try_to_align_indexes() {
  try {
    align_indexes();
    return true;
  } catch (const mongo::Error& error) {
    if (error.code() != mongo::code::kDuplicateKey) throw;
    return false;
  }
}

void CollectionTarget::commit(const Checkpoint& checkpoint) {
  align_indexes();
  checkpointer_.commit(checkpoint);
}

RowFormat& CollectionTarget::format() {
  if (format_) return *format_;
  const plan::Plan& plan = checked_.source.plan;
  return format_.emplace(RowMerger(checked_.owns, checked_.source.row_key(), view_.when_absent, plan.writes),
                         evaluator_.point().as_of(),
                         routing_of(connections_.target(), checked_.target_info.deployment, collection_),
                         advice_on_collation(view_, plan, collection_) + advice_on_owns_rows(view_),
                         frozen_rows(), [this](const plan::Paths& fields) { take_fields(fields); });
}

FrozenRows CollectionTarget::frozen_rows() const {
  const plan::Plan& plan = checked_.source.plan;
  const preflight::Freezing& freezing = checked_.freezing;
  const control::Record& record = checkpointer_.record();
  // A first build writes every row, also if it takes several tries.
  const bool has_history = checkpointer_.is_adopting() ||
                           (!checkpointer_.is_first() && (record.as_of || !record.freezing.empty()));
  if (!plan.row_period || !freezing.cutoff || freezing.abandons_history || plan.bucket() != nullptr ||
      !has_history || !exists()) {
    return {};
  }
  bson::ArrayBuilder live;
  live.add(plan.row_period->ends_after(*freezing.cutoff));
  if (const auto& range = request_.backfill; range && range->thaw) {
    live.add(plan.row_period->overlaps(range->from.as_date(), range->to.as_date()));
  }
  const auto reason = checkpointer_.reason_to_rescan();
  return {doc("$expr", doc("$not", doc("$or", live.finish()))),
          !record.as_of || (reason && reason->cause == control::RescanCause::target)};
}

// From then on the view clears such a field wherever its row lacks it, so it must not be in use.
void CollectionTarget::take_fields(const plan::Paths& fields) {
  if (checkpointer_.owns().paths.size() + fields.size() > plan::kMostOwnedPaths) {
    throw Error(
        "the rows have more than 10000 different fields, which is more than a view can own. Put them in a "
        "document, or use whenMatched: 'replace'");
  }
  if (exists() && !checkpointer_.is_adopting() && !checked_.owns.replaces) {
    const bson::Owned user =
        mongo::find_one(connections_.target(), view_.target,
                        mongo::all_of({view_.owns_rows, plan::Ownership::having_any(fields)}));
    std::vector<std::string> used;
    std::ranges::copy_if(fields, std::back_inserter(used),
                         [&](const std::string& name) { return user[name].present(); });
    if (!used.empty()) {
      throw Blocked(fmt::format(
          "{0} holds values in {1} that this view did not write, and its rows have that field too. "
          "Take it out of the pipeline; or see what would change with `viewtide verify {2}`, "
          "and take it over with `viewtide refresh --adopt {2}`",
          view_.target.full_name(), plan::quoted_list(used), view_.name));
    }
  }
  checkpointer_.note_owned(fields);
  format().merger.own(fields);
}

std::unique_ptr<QueryWriter> CollectionTarget::writer_into(const mongo::Namespace& collection) {
  return std::make_unique<RowQueryWriter>(connections_, view_, checked_.source.plan, evaluator_,
                                          checkpointer_, collection, format(), counts_);
}

}  // namespace viewtide::publish

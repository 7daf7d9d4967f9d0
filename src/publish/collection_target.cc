#include "publish/row_target.h"

#include <fmt/core.h>

#include "base/progress.h"
#include "base/text.h"
#include "bson/builder.h"
#include "bson/print.h"
#include "mongo/error.h"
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

RowTarget::RowTarget(config::Connections& connections, const config::View& view,
                     const preflight::Preflight& checked, evaluate::Evaluator& evaluator,
                     Checkpointer& checkpointer, control::Quarantine& quarantine, control::RowCounts& counts)
    : connections_(connections),
      view_(view),
      checked_(checked),
      evaluator_(evaluator),
      checkpointer_(checkpointer),
      quarantine_(quarantine),
      counts_(counts) {}

void RowTarget::guard(RescanImpact impact) const {
  if (checkpointer_.is_confirmed()) return;
  // A target that was empty when it was inspected may have been filled since.
  if (checkpointer_.is_adopting() || checkpointer_.is_first()) {
    return guard_adoption(connections_, view_, checked_.source, std::move(impact));
  }
  if (const auto reason = checkpointer_.reason_to_rescan(); reason && !checkpointer_.is_upgraded()) {
    guard_rescan(view_, *reason, impact);
  }
}

void RowTarget::compare(dataflow::Outbox& outbox) {
  if (!exists()) return;
  mongo::Client& client = connections_.target();
  const bool adopting = checkpointer_.must_lose_nothing();
  Progress progress(view_.name + ": comparing", "rows", mongo::estimate_count(client, view_.target));
  RescanImpact impact;
  const bson::Owned query = doc({{"find", view_.target.collection},
                                 {"projection", adopting ? doc() : key_projection(view_)},
                                 {"readConcern", doc("level", "local")}});
  mongo::Cursor(client, view_.target.database, query).for_each([&](bson::Value row) {
    if (adopting) {
      for (const bson::Field& field : row) impact.foreign_fields.emplace(field.name);
    }
    ++impact.rows;
    if (outbox.add_if_absent(row)) impact.add_deletes(outbox.row_key().values_of(row));
    progress.advance(1);
  });
  outbox.commit();
  if (adopting) {
    outbox.for_each_row([&](const dataflow::Row& row) {
      // If this halts the view, it says more than the guard would.
      if (!row.flaw.empty()) quarantine_.add(RowRefused(row, row.flaw).rejection());
      impact.spare_fields_of(row.document);
    });
    if (!one_of("_id", view_.key)) count_duplicate_keys(outbox, impact);
  }
  guard(std::move(impact));
}

// Of the target's rows that share a key, only one would stay.
void RowTarget::count_duplicate_keys(const dataflow::Outbox& outbox, RescanImpact& impact) const {
  const dataflow::RowKey& key = outbox.row_key();
  const bson::Owned pipeline =
      bson::array({doc("$group", doc({{"_id", key_expression(key)}, {"rows", doc("$sum", 1)}})),
                   doc("$match", doc("rows", doc("$gt", 1)))});
  mongo::Cursor(connections_.target(), view_.target.database,
                mongo::aggregate_command(view_.target, pipeline))
      .for_each([&](bson::Value twins) {
        if (!outbox.has_row(dataflow::RowKey::encode(twins["_id"]))) return;  // all of them are counted
        impact.add_deletes(named_key(key, twins["_id"]), twins["rows"].as_int64() - 1);
      });
}

void RowTarget::publish(dataflow::Outbox& outbox, const std::string& version, const Checkpoint& checkpoint) {
  mongo::Client& client = connections_.target();
  checkpointer_.check_inputs();
  const Publication publication = checkpointer_.publication(version, checkpoint);
  OutboxWriter writer(client, checkpointer_.fence(), view_, outbox, row_format(checkpoint.as_of), quarantine_,
                      counts_);
  if (!exists()) {
    return create_target(client, checkpointer_.fence(), view_, checked_.source.plan.collation, publication,
                         [&](const mongo::Namespace& staging) { writer.fill(staging); });
  }
  if (mongo::describe_collection(client, view_.target).uuid != collection_.uuid) {
    throw ConcurrentChange("the target was dropped or replaced during the refresh");
  }
  const bool aligned = try_to_align_indexes();
  writer.publish(collection_, publication);
  if (!aligned) align_indexes();
}

QueryWriter& RowTarget::query_writer() {
  if (!query_writer_) query_writer_ = writer_into(view_.target);
  return *query_writer_;
}

void RowTarget::create(const Checkpoint& checkpoint, const std::function<void(QueryWriter&)>& fill) {
  create_target(connections_.target(), checkpointer_.fence(), view_, checked_.source.plan.collation,
                checkpointer_.publication("", checkpoint), [&](const mongo::Namespace& staging) {
                  fill(*writer_into(staging));
                  checkpointer_.check_inputs();
                });
}

void RowTarget::align_indexes() {
  if (!exists() || indexes_aligned_) return;
  publish::align_indexes(connections_.target(), checkpointer_.fence(), view_, collection_, our_indexes_);
  indexes_aligned_ = true;
}

bool RowTarget::try_to_align_indexes() {
  try {
    align_indexes();
    return true;
  } catch (const mongo::Error& error) {
    if (error.code() != mongo::code::kDuplicateKey) throw;
    return false;
  }
}

void RowTarget::commit(const Checkpoint& checkpoint) {
  align_indexes();
  checkpointer_.commit(checkpoint);
}

RowFormat RowTarget::row_format(Date now) const {
  const plan::Plan& plan = checked_.source.plan;
  return {dataflow::RowKey(view_.key), plan.now_fields, now,
          routing_of(connections_.target(), checked_.target_info.deployment, collection_),
          advice_on_collation(view_, plan, collection_)};
}

std::unique_ptr<QueryWriter> RowTarget::writer_into(const mongo::Namespace& collection) const {
  return std::make_unique<RowQueryWriter>(connections_, view_, checked_.source.plan, evaluator_,
                                          checkpointer_, collection, row_format(evaluator_.point().as_of()),
                                          counts_);
}

}  // namespace viewtide::publish

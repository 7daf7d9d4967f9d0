#include "base/bytes.h"
#include "base/hash.h"
#include "base/pause_point.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "delta/output.h"
#include "refresh/attempt.h"
#include "refresh/whole_run.h"
#include "state/layout.h"

namespace viewtide::refresh {
namespace {

bool nothing_changed(const Attempt& attempt) {
  const publish::Record& record = attempt.delivery.record();
  if (attempt.tracker == nullptr || attempt.request.rescan || attempt.request.stretch ||
      !record.quarantine.empty() || attempt.delivery.doubt() || !record.settled ||
      record.input_indexes != attempt.source.indexes) {
    return false;
  }
  try {
    const size_t changes =
        attempt.tracker->changes({record.checkpoint, attempt.tracker->position()})->next().size();
    attempt.outcome.changes = static_cast<int64_t>(changes);
    return changes == 0;
  } catch (const detect::Discontinuity& gap) {
    attempt.delivery.take_note_of(Doubt::of(gap));
    return false;
  }
}

void add_row(delta::Output& output, const delta::Member& member, bson::Value origin_id, bson::Value row) {
  const bson::Owned evaluated = bson::doc("row", row);
  output.add(member, origin_id, evaluated, output.contribution(member, evaluated));
}

// A row with no _id gets one from its origin, or from its content where it has none, and from its rank among
// the rows that share that. The store does the ranking, so that memory stays bounded.
void add_unkeyed_rows(state::Store& store, delta::Output& output) {
  std::string origin;
  uint32_t ordinal = 0;
  for (state::Scan entry = store.scan({state::prefix(state::Table::unkeyed)}); entry.valid(); entry.next()) {
    const std::string_view next = entry.key().substr(0, entry.key().size() - sizeof(uint64_t));
    ordinal = next == origin ? ordinal + 1 : 0;
    origin = next;
    add_row(output, {origin, ordinal}, {}, {bson::Type::document, entry.value()});
    store.commit_if_large();
  }
  store.commit();
}

void recompute(const Attempt& attempt) {
  const state::ScratchDirectory directory(attempt.workspace.folder().scratch_path());
  state::Store store(directory.path());
  state::Queue changed(store, state::prefix(state::Table::pending));
  delta::Output output(delta::RowKey(attempt.view.key), store, 0, changed);
  uint64_t count = 0;
  attempt.outcome.documents_read =
      WholeRun(attempt.point, attempt.view, attempt.source.plan, attempt.quarantine)
          .for_each_row([&](bson::Value origin, bson::Value row) {
            std::string number;
            append_big_endian(number, count++);
            if (output.row_key().needs_made_id(row)) {
              const std::string identity =
                  origin.present() ? bson::ordered_key(origin) : '\0' + digest(row.bytes());
              store.batch().put({state::prefix(state::Table::unkeyed), identity, number}, row.bytes());
            } else {
              add_row(output, {number}, origin, row);
            }
            store.commit_if_large();
          });
  store.commit();
  add_unkeyed_rows(store, output);
  pause_point("evaluated");

  attempt.delivery.compare(output);
  attempt.delivery.publish(
      output, random_token(),
      {attempt.point.as_of(), attempt.tracker != nullptr ? attempt.tracker->position() : bson::Owned()});
}

}  // namespace

void refresh_in_full(const Attempt& attempt) {
  if (nothing_changed(attempt)) {
    return attempt.delivery.settle({attempt.point.as_of(), attempt.tracker->position()});
  }
  attempt.delivery.note("inputIndexes", attempt.source.indexes);
  attempt.outcome.mode = Mode::full;
  attempt.outcome.reason = attempt.source.plan.reason;
  WholeRun::until_done([&] { recompute(attempt); });
}

}  // namespace viewtide::refresh

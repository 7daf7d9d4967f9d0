#include "publish/outbox_writer.h"

#include <algorithm>
#include <future>

#include "base/pause_point.h"
#include "base/progress.h"
#include "bson/builder.h"
#include "publish/target_guard.h"

namespace viewtide::publish {
namespace {

using Page = dataflow::Outbox::Page;

// Keeps a transaction well inside the server's limit of a minute.
constexpr size_t kMostRowsPerTransaction = 20'000;

}  // namespace

OutboxWriter::OutboxWriter(mongo::Client& client, control::Fence& fence, const config::View& view,
                           dataflow::Outbox& outbox, const RowFormat& format, control::Quarantine& quarantine,
                           control::RowCounts& counts)
    : client_(client),
      fence_(fence),
      view_(view),
      outbox_(outbox),
      format_(format),
      quarantine_(quarantine),
      counts_(counts),
      rows_per_transaction_(std::min(view.batch_size, kMostRowsPerTransaction)) {}

void OutboxWriter::publish(const mongo::Collection& target, const Publication& publication) {
  while (true) {
    try {
      return drain(publication);
    } catch (const RowRefused& refusal) {
      // The row in the way may be one that is itself about to change.
      if (refusal.code() == mongo::code::kDuplicateKey && !unique_keys_) {
        unique_keys_.emplace(mongo::list_indexes(client_, target));
      } else {
        set_aside(refusal);
      }
    } catch (const mongo::Error& error) {
      if (error.fault() != mongo::Fault::transaction_too_large || rows_per_transaction_ == 1) throw;
      rows_per_transaction_ = std::max<size_t>(1, outbox_.page("", rows_per_transaction_).rows.size() / 2);
    }
  }
}

// Across several transactions deletes come last, so that readers never find the view empty, unless they are
// in the way of a unique index.
void OutboxWriter::drain(const Publication& publication) {
  if (Page page = outbox_.page("", rows_per_transaction_); page.last) {
    return commit(Pass::all, std::move(page), publication);
  }
  if (unique_keys_) run_pass(Pass::deletes_only, publication);
  run_pass(Pass::all_but_deletes, publication);
  run_pass(Pass::all, publication);
}

void OutboxWriter::run_pass(Pass pass, const Publication& publication) {
  Progress progress(view_.name + ": publishing", "rows", outbox_.size());
  std::string after;
  for (bool last = false; !last;) {
    Page page = outbox_.page(after, rows_per_transaction_);
    last = page.last;
    if (!last) after = page.rows.back().key;
    const auto count = static_cast<int64_t>(page.rows.size());
    commit(pass, std::move(page), publication);
    progress.advance(count);
  }
}

void OutboxWriter::commit(Pass pass, Page page, const Publication& publication) {
  leave_out_refused(page.rows);
  if (pass == Pass::all_but_deletes) {
    std::erase_if(page.rows, [](const dataflow::Row& row) { return !row.document.present(); });
  }
  const bool finished = pass == Pass::all && page.last;
  const auto review = [&](RowWrites& writes) {
    if (publication.adopting) check_adoption_loses_nothing(view_, writes);
    if (pass == Pass::deletes_only) writes.drop_all_but_deletes();
  };
  writer_.write(page.rows,
                {.along = [&] { return publication.unfinished(); },
                 .at_end = [&] { return finished ? publication.finished() : publication.unfinished(); },
                 .review = review,
                 .on_document = document_noter(),
                 .unique = unique_keys_.value_or(UniqueKeys()),
                 .feed = publication.feed->takes_entries() ? publication.feed : nullptr},
                counts_);
  pause_point(finished ? "checkpointed" : "rows_committed");

  if (pass == Pass::deletes_only) return;
  if (finished) {
    return outbox_.acknowledge_all(fence_.sequence(), quarantine_.ids(control::Rejection::Kind::row));
  }
  std::erase_if(page.rows, [&](const dataflow::Row& row) {
    return quarantine_.has(control::Rejection::Kind::row, row.key_values);
  });
  outbox_.acknowledge(page.rows, fence_.sequence());
}

RowComparison::OnDocument OutboxWriter::document_noter() const {
  const plan::Ownership& owns = format_.merger.owns();
  if (!owns.has_fields() || !owns.inserts || format_.key().is_id()) return {};
  return [this](bson::Value id, const dataflow::Row& row) { outbox_.note_document(id, row); };
}

void OutboxWriter::set_aside(const RowRefused& refusal) {
  // Then it is the row's removal that the target refuses, and nothing can be done about that.
  if (quarantine_.has(control::Rejection::Kind::row, refusal.rejection().id)) throw Error(refusal.what());
  quarantine_.add(refusal.rejection());
}

void OutboxWriter::leave_out_refused(std::vector<dataflow::Row>& rows) {
  for (dataflow::Row& row : rows) {
    if (!row.flaw.empty()) quarantine_.add(RowRefused(row, row.flaw).rejection());
    row.is_refused = quarantine_.has(control::Rejection::Kind::row, row.key_values);
    if (row.is_refused) row.document = {};
  }
}

void OutboxWriter::fill(const mongo::Namespace& staging, const std::function<void()>& make_room) {
  Progress progress(view_.name + ": writing", "rows", outbox_.size());
  // The server has nothing to do until the first page is ready.
  constexpr size_t kFirstPage = 4000;
  constexpr size_t kSharingPage = 2000;
  const size_t most_rows = make_room ? std::min(kSharingPage, rows_per_transaction_) : rows_per_transaction_;
  for (Page page = outbox_.page("", std::min(kFirstPage, most_rows)); !page.rows.empty();) {
    auto next = std::async(std::launch::async,
                           [&, after = page.rows.back().key] { return outbox_.page(after, most_rows); });
    fence_.lease().check();
    for (bool untouched = true;; untouched = false) {
      leave_out_refused(page.rows);
      try {
        RowComparison comparison(client_, staging, format_);
        untouched ? comparison.compare_with_nothing(page.rows)
                  : static_cast<void>(comparison.compare(page.rows));
        RowWrites(std::move(comparison.changes()), format_)
            .send(staging.collection,
                  [&](bson::Value command) { return client_.run_durably(staging.database, command); });
        break;
      } catch (const RowRefused& refusal) {
        set_aside(refusal);
      }
    }
    counts_.written +=
        std::ranges::count_if(page.rows, [](const dataflow::Row& row) { return row.document.present(); });
    progress.advance(static_cast<int64_t>(page.rows.size()));
    pause_point("staged");
    page = next.get();
    if (make_room && !page.rows.empty()) make_room();
  }
  // Afterwards, since the pages were read by another thread.
  if (const auto note = document_noter()) {
    outbox_.for_each_row([&](const dataflow::Row& row) {
      note(row.document["_id"].present() ? bson::Owned(row.document["_id"]) : dataflow::made_id(row.key),
           row);
    });
  }
}

}  // namespace viewtide::publish

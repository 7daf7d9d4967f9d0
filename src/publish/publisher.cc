#include "publish/publisher.h"

#include <algorithm>

#include "base/pause_point.h"
#include "base/progress.h"
#include "bson/builder.h"
#include "publish/indexes.h"
#include "publish/staging.h"

namespace viewtide::publish {
namespace {

using bson::doc;
using Page = delta::Output::Page;

// Keeps a transaction well inside the server's limit of a minute.
constexpr size_t kMostRowsPerTransaction = 20'000;

void refuse_flawed(const std::vector<delta::Row>& rows) {
  for (const delta::Row& row : rows) {
    if (!row.flaw.empty()) throw RowRefused(row, row.flaw);
  }
}

bson::Owned record_fields(const Publication& publication, bool settled) {
  const bson::Owned fields =
      doc({{"contents", publication.contents.to_bson()}, {"adopting", false}, {"settled", settled}});
  return settled ? bson::joined(fields, publication.checkpoint) : fields;
}

}  // namespace

Publisher::Publisher(mongo::Client& client, Fence& fence, const config::View& view, delta::Output& output,
                     RowFormat format, RowCounts& counts)
    : client_(client),
      fence_(fence),
      view_(view),
      output_(output),
      format_(std::move(format)),
      counts_(counts),
      rows_per_transaction_(std::min(view.batch_size, kMostRowsPerTransaction)) {}

void Publisher::publish(const mongo::Collection& target, const Publication& publication) {
  while (true) {
    try {
      return drain(target.name, publication);
    } catch (const RowRefused& refusal) {
      // The row in the way may be one that is itself about to change.
      if (refusal.code() != mongo::code::kDuplicateKey || unique_keys_) throw;
      unique_keys_.emplace(mongo::list_indexes(client_, target));
    } catch (const mongo::Error& error) {
      if (error.fault() != mongo::Fault::transaction_too_large || rows_per_transaction_ == 1) throw;
      rows_per_transaction_ = std::max<size_t>(1, output_.outbox("", rows_per_transaction_).rows.size() / 2);
    }
  }
}

// Across several transactions deletes come last, so that readers never find the view empty, unless they are
// in the way of a unique index.
void Publisher::drain(const mongo::Namespace& target, const Publication& publication) {
  if (Page page = output_.outbox("", rows_per_transaction_); page.last) {
    return commit(Pass::all, std::move(page), target, publication);
  }
  if (unique_keys_) run_pass(Pass::deletes_only, target, publication);
  run_pass(Pass::all_but_deletes, target, publication);
  run_pass(Pass::all, target, publication);
}

void Publisher::run_pass(Pass pass, const mongo::Namespace& target, const Publication& publication) {
  Progress progress(view_.name + ": publishing", "rows", output_.outbox_size());
  std::string after;
  for (bool last = false; !last;) {
    Page page = output_.outbox(after, rows_per_transaction_);
    last = page.last;
    if (!last) after = page.rows.back().key;
    const auto count = static_cast<int64_t>(page.rows.size());
    commit(pass, std::move(page), target, publication);
    progress.advance(count);
  }
}

void Publisher::commit(Pass pass, Page page, const mongo::Namespace& target, const Publication& publication) {
  refuse_flawed(page.rows);
  if (pass == Pass::all_but_deletes)
    std::erase_if(page.rows, [](const delta::Row& row) { return !row.document.present(); });
  RowWrites writes =
      RowWrites::differing(client_, target, page.rows, format_, unique_keys_.value_or(UniqueKeys()));
  if (pass == Pass::deletes_only) writes.drop_all_but_deletes();

  const bool settled = pass == Pass::all && page.last;
  if (!writes.empty()) {
    fence_.set_with(record_fields(publication, settled),
                    [&](const Send& send) { writes.send(target.collection, send); });
  } else {
    // Also tells us that we still held the view when we found these rows to be right.
    fence_.set(record_fields(publication, settled));
  }
  counts_.written += writes.rows_written();
  counts_.deleted += writes.rows_deleted();
  pause_point(settled ? "checkpointed" : "rows_committed");

  if (pass == Pass::deletes_only) return;
  if (settled) return output_.acknowledge_all(fence_.sequence());
  output_.acknowledge(page.rows, fence_.sequence());
}

void Publisher::create_target(bson::Value collation, Publication publication) {
  Staging staging(client_, fence_, view_.target, collation);
  const mongo::Namespace& name = staging.collection().name;
  // Unique indexes come first, so that a row that breaks one can be named. The rest are quicker to build
  // last.
  const std::vector<bson::Owned> indexes = wanted_indexes(view_);
  std::vector<bson::Owned> unique = indexes;
  std::erase_if(unique, [](const bson::Owned& index) { return !index["unique"].is_truthy(); });
  create_indexes(client_, name, unique);

  Progress progress(view_.name + ": writing", "rows", output_.outbox_size());
  int64_t written = 0;
  for (Page page = output_.outbox("", rows_per_transaction_); !page.rows.empty();
       page = output_.outbox(page.rows.back().key, rows_per_transaction_)) {
    fence_.lease().check();
    refuse_flawed(page.rows);
    const RowWrites writes = RowWrites::inserting(page.rows, format_);
    writes.send(name.collection,
                [&](bson::Value command) { return client_.run_durably(name.database, command); });
    written += writes.rows_written();
    progress.advance(static_cast<int64_t>(page.rows.size()));
    pause_point("staged");
  }
  create_indexes(client_, name, missing_indexes(indexes, unique));

  // A rename keeps the UUID, so the record can own the target before it appears.
  publication.contents.target_uuid = staging.collection().uuid;
  publication.contents.staged = true;
  fence_.set(bson::with(record_fields(publication, false), "indexes", bson::array_of(indexes)));
  staging.rename_to_target();
  pause_point("renamed");
  publication.contents.staged = false;
  fence_.set(record_fields(publication, true));
  counts_.written += written;
  pause_point("checkpointed");
}

}  // namespace viewtide::publish

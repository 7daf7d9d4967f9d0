#include "publish/row_writer.h"

#include <algorithm>
#include <thread>

#include "base/hash.h"
#include "base/pause_point.h"

namespace viewtide::publish {
namespace {

using control::Fence;

// Such a transaction holds its documents for a few milliseconds.
constexpr size_t kMostSharedDocuments = 100;

}  // namespace

void RowWriter::write(RowComparison::Rows rows, const Options& options, control::RowCounts& counts) {
  constexpr Duration kLongestPause{100};
  size_t most = is_shared_ ? kMostSharedDocuments : rows.size();
  Stopwatch since_progress;
  for (bool done = false; !done;) {
    fence_.lease().check();
    const RowComparison::Rows some = rows.first(std::min(most, rows.size()));
    try {
      if (!write_at_once(some, some.size() == rows.size(), options, counts)) {
        most = kMostSharedDocuments;
        continue;
      }
    } catch (const Error& error) {
      if (!is_race(error)) throw;
      if (since_progress.elapsed() > fence_.client().majority_timeout()) throw Error(WriteRaced().what());
      // The application may be holding the document in a transaction of its own.
      if (some.size() == 1) {
        std::this_thread::sleep_for(std::min(since_progress.elapsed() / 10, kLongestPause));
      }
      most = std::max<size_t>(1, some.size() / 2);
      continue;
    }
    rows = rows.subspan(some.size());
    done = rows.empty();
    most = is_shared_ ? std::min(2 * most, kMostSharedDocuments) : rows.size();
    since_progress = {};
  }
}

bool RowWriter::write_at_once(RowComparison::Rows rows, bool are_last, const Options& options,
                              control::RowCounts& counts) {
  RowComparison comparison(fence_.client(), collection_, format_, collided_.empty() ? "" : random_token());
  const bool is_many = rows.size() > kMostSharedDocuments;
  const bool is_complete =
      comparison.compare(rows, options.on_document, is_many ? kMostSharedDocuments : SIZE_MAX);
  is_shared_ = is_shared_ || comparison.changes_shared_documents();
  if (!is_complete || (is_shared_ && is_many && comparison.changes().size() > kMostSharedDocuments)) {
    return false;
  }
  RowWrites writes(std::move(comparison.changes()), format_, options.unique);
  if (options.review) options.review(writes);
  const bool ends = are_last && options.at_end;
  if (!writes.empty()) {
    pause_point("rows_compared");
    commit(writes, ends ? options.at_end() : options.along(), are_last, options.feed);
  } else if (ends) {
    fence_.set(
        options.at_end());  // also tells us that we still held the view when we found these rows to be right
  }
  counts.written += writes.counts().written;
  counts.deleted += writes.counts().deleted;
  counts.frozen += comparison.frozen();
  return true;
}

// The rows go first, since a transaction fails if the application writes one between its start and ours.
void RowWriter::commit(const RowWrites& writes, bson::Value fields, bool are_last, FeedWriter* feed) {
  std::optional<FeedWriter::Batch> batch;
  if (feed != nullptr) batch = feed->describe(writes.effects(), format_.merger);

  fence_.set_with(
      batch ? bson::with(fields, "feed", batch->state.to_bson()) : bson::Owned(fields),
      [&](const control::Send& send) {
        writes.send(collection_.collection, send);
        if (batch) control::add_to_feed(fence_.id(), batch->entries, send);
      },
      is_shared_ ? Fence::Order::record_last : Fence::Order::record_first,
      are_last ? Fence::Commit::durable : Fence::Commit::unconfirmed);
  if (batch) feed->note_commit(*batch);
}

// A duplicate key is one the first time: the application may have just inserted the row's document, or have
// given another key to the document that has the _id of our making.
bool RowWriter::is_race(const Error& error) {
  if (!format_.merger.owns().has_fields()) return false;
  if (const auto* refusal = dynamic_cast<const RowRefused*>(&error)) {
    return refusal->code() == mongo::code::kDuplicateKey &&
           collided_.emplace(refusal->rejection().id.bytes()).second;
  }
  const auto* from_server = dynamic_cast<const mongo::Error*>(&error);
  return from_server != nullptr ? from_server->code() == mongo::code::kWriteConflict
                                : dynamic_cast<const WriteRaced*>(&error) != nullptr;
}

}  // namespace viewtide::publish

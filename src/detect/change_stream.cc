#include "detect/change_stream.h"

#include <fmt/core.h>

#include "bson/builder.h"

namespace viewtide::detect {
namespace {

using bson::array;
using bson::doc;

constexpr int kAwaitMilliseconds = 20;
constexpr size_t kMostEvents = 20'000;

// Tokens are hexadecimal strings that sort in the stream's order.
std::string_view position_of(bson::Value token) { return token["_data"].as_string(); }

bson::Owned events_about(const std::vector<mongo::Collection>& collections) {
  bson::ArrayBuilder list;
  for (const mongo::Collection& collection : collections) list.add(collection.name.collection);
  const bson::Owned names = doc("$in", list.finish());
  return doc("$match",
             doc("$or", array({doc("ns.coll", names), doc("to.coll", names),
                               doc("operationType", doc("$in", array({"dropDatabase", "invalidate"})))})));
}

struct Slice {
  bson::Timestamp after;
  bson::Timestamp through;
};

class ChangeStream final : public Feed {
 public:
  ChangeStream(mongo::Client& client, const std::vector<mongo::Collection>& collections, Slice slice,
               size_t batch_size);
  std::vector<bson::Owned> next() override;

 private:
  bson::Owned command(bson::Value start, int64_t batch_size) const;
  void fetch();
  void push_oplog();

  mongo::Client& client_;
  mongo::Namespace first_;
  mongo::Namespace watched_;
  bson::Owned filter_;
  int64_t batch_size_;
  bson::Owned start_;  // the option of $changeStream that continues where we are
  // All of a transaction's events share one time, so reaching the slice's last time would not be enough.
  bson::Timestamp past_end_;
  std::string end_token_;  // the slice is complete when the stream gets this far
  std::optional<mongo::Cursor> cursor_;
  int fetches_ = 0;
  bool finished_ = false;
};

ChangeStream::ChangeStream(mongo::Client& client, const std::vector<mongo::Collection>& collections,
                           Slice slice, size_t batch_size)
    : client_(client),
      first_(collections.front().name),
      watched_{first_.database, collections.size() == 1 ? first_.collection : ""},
      filter_(collections.size() == 1 ? bson::Owned() : events_about(collections)),
      batch_size_(static_cast<int64_t>(batch_size)),
      start_(doc("startAtOperationTime", slice.after.next())),
      past_end_(slice.through.next()),
      finished_(slice.after >= slice.through) {}

bson::Owned ChangeStream::command(bson::Value start, int64_t batch_size) const {
  const bson::Owned keys_only = doc("$project", doc({{"operationType", 1}, {"documentKey", 1}}));
  return mongo::aggregate_command(watched_, array({doc("$changeStream", start), filter_, keys_only}),
                                  doc("cursor", doc("batchSize", batch_size)));
}

std::vector<bson::Owned> ChangeStream::next() {
  std::vector<bson::Owned> ids;
  Stopwatch since_progress;
  while (ids.empty() && !finished_) {
    fetch();
    for (const auto& [index, event] : cursor_->batch()) {
      if (position_of(event["_id"]) >= end_token_) break;
      if (!event["documentKey"].present()) {
        throw Discontinuity(
            fmt::format("the change stream reported a `{}`", event["operationType"].as_string()));
      }
      ids.emplace_back(event["documentKey"]["_id"]);
    }
    const bson::Owned resume = doc("resumeAfter", cursor_->resume_token());
    finished_ = position_of(cursor_->resume_token()) >= end_token_;
    if (resume != start_) since_progress = {};
    start_ = resume;
    // An empty batch proves nothing: the stream has to be seen to pass the slice's end.
    if (finished_ || !ids.empty() || fetches_ == 1) continue;
    if (since_progress.elapsed() > client_.patience()) {
      throw mongo::Error(
          mongo::Fault::timed_out, 0,
          "timed out waiting for the change stream to reach the latest write; check that a majority "
          "of every replica set is up");
    }
    push_oplog();
  }
  return ids;
}

void ChangeStream::fetch() {
  ++fetches_;
  try {
    if (end_token_.empty()) {
      const mongo::Cursor empty(client_, watched_.database,
                                command(doc("startAtOperationTime", past_end_), 0));
      end_token_ = position_of(empty.resume_token());
    }
    if (!cursor_) {
      cursor_.emplace(client_, watched_.database, command(start_, batch_size_));
    } else if (!cursor_->fetch(doc({{"batchSize", batch_size_}, {"maxTimeMS", kAwaitMilliseconds}}))) {
      throw Discontinuity("the server closed the change stream");
    }
  } catch (const mongo::Error& error) {
    if (error.fault() == mongo::Fault::history_lost)
      throw Discontinuity("the oplog no longer reaches back to the checkpoint");
    if (error.fault() != mongo::Fault::read_expired || !cursor_) throw;
    cursor_.reset();
    fetch();
  }
}

// An idle oplog moves only every ten seconds. A linearizable read writes a no-op to it, and needs only
// `read`.
void ChangeStream::push_oplog() {
  mongo::find_one(client_, first_, doc(),
                  doc({{"projection", doc("_id", 1)},
                       {"readConcern", doc("level", "linearizable")},
                       {"maxTimeMS", client_.patience().count()}}));
}

class StreamTracker final : public Tracker {
 public:
  StreamTracker(mongo::Client& client, const plan::Catalog& catalog, const ReadPoint& point,
                size_t batch_size)
      : client_(client), catalog_(catalog), point_(point), batch_size_(std::min(batch_size, kMostEvents)) {}

  bson::Owned position() override { return doc("time", point_.time().value_or(bson::Timestamp{})); }

  std::unique_ptr<Feed> changes(bson::Value after, bson::Value through) override {
    const Slice slice{after["time"].as_timestamp(), through["time"].as_timestamp()};
    if (slice.after > slice.through) throw Discontinuity("the source's oplog ends before the checkpoint");
    return std::make_unique<ChangeStream>(client_, catalog_.inputs, slice, batch_size_);
  }

 private:
  mongo::Client& client_;
  const plan::Catalog& catalog_;
  const ReadPoint& point_;
  size_t batch_size_;
};

}  // namespace

std::unique_ptr<Tracker> make_stream_tracker(mongo::Client& client, const plan::Catalog& catalog,
                                             const ReadPoint& point, size_t batch_size) {
  return std::make_unique<StreamTracker>(client, catalog, point, batch_size);
}

std::optional<bson::Timestamp> oplog_start(mongo::Client& client) {
  try {
    const bson::Owned oldest =
        mongo::find_one(client, {"local", "oplog.rs"}, doc(), doc("projection", doc("ts", 1)));
    if (oldest.present()) return oldest["ts"].as_timestamp();
  } catch (const mongo::Error& error) {
    // A router refuses the request itself.
    if (error.fault() != mongo::Fault::denied && error.fault() != mongo::Fault::rejected) throw;
  }
  return std::nullopt;
}

}  // namespace viewtide::detect

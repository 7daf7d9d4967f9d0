#include "detect/change_stream.h"

#include <fmt/core.h>

#include "bson/builder.h"

namespace viewtide::detect {
namespace {

using bson::array;
using bson::doc;

constexpr int kAwaitMilliseconds = 20;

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

bson::Owned projection_for(const plan::Plan& plan) {
  bson::DocumentBuilder fields;
  fields.add("operationType", 1).add("documentKey", 1);
  if (plan.buckets) {
    for (const std::string& field : plan.buckets->deciding_fields) {
      fields.add("fullDocumentBeforeChange." + field, 1);
    }
    if (plan.buckets->deciding_fields.empty()) fields.add("fullDocumentBeforeChange", 1);
  }
  return doc("$project", fields.finish());
}

struct Slice {
  bson::Timestamp after;
  bson::Timestamp through;
};

class ChangeStream final : public Feed {
 public:
  ChangeStream(mongo::Client& client, const std::vector<mongo::Collection>& collections,
               const plan::Plan& plan, Slice slice, size_t batch_size);
  std::vector<Change> next() override;

 private:
  bson::Owned command(bson::Value start, int64_t batch_size) const;
  Change change_in(bson::Value event) const;
  void fetch();
  void push_oplog();

  mongo::Client& client_;
  mongo::Namespace first_;
  mongo::Namespace watched_;
  bson::Owned filter_;
  bson::Owned projection_;
  bool pre_images_;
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
                           const plan::Plan& plan, Slice slice, size_t batch_size)
    : client_(client),
      first_(collections.front().name),
      watched_{first_.database, collections.size() == 1 ? first_.collection : ""},
      filter_(collections.size() == 1 ? bson::Owned() : events_about(collections)),
      projection_(projection_for(plan)),
      pre_images_(plan.buckets.has_value()),
      batch_size_(static_cast<int64_t>(batch_size)),
      start_(doc("startAtOperationTime", slice.after.next())),
      past_end_(slice.through.next()),
      finished_(slice.after >= slice.through) {}

bson::Owned ChangeStream::command(bson::Value start, int64_t batch_size) const {
  const bson::Owned options =
      bson::with(start, "fullDocumentBeforeChange", pre_images_ ? "whenAvailable" : "off");
  return mongo::aggregate_command(watched_, array({doc("$changeStream", options), filter_, projection_}),
                                  doc("cursor", doc("batchSize", batch_size)));
}

std::vector<Change> ChangeStream::next() {
  std::vector<Change> changes;
  Stopwatch since_progress;
  while (changes.empty() && !finished_) {
    fetch();
    for (const auto& [index, event] : cursor_->batch()) {
      if (position_of(event["_id"]) >= end_token_) break;
      changes.push_back(change_in(event));
    }
    const bson::Owned resume = doc("resumeAfter", cursor_->resume_token());
    finished_ = position_of(cursor_->resume_token()) >= end_token_;
    if (resume != start_) since_progress = {};
    start_ = resume;
    // An empty batch proves nothing: the stream has to be seen to pass the slice's end.
    if (finished_ || !changes.empty() || fetches_ == 1) continue;
    if (since_progress.elapsed() > client_.patience()) {
      throw mongo::Error(mongo::Fault::timed_out, 0,
                         "timed out waiting for the change stream to reach the latest write; check that a "
                         "majority of every replica set is up");
    }
    push_oplog();
  }
  return changes;
}

Change ChangeStream::change_in(bson::Value event) const {
  const std::string_view operation = event["operationType"].as_string();
  if (!event["documentKey"].present()) {
    throw Discontinuity(fmt::format("the change stream reported a `{}`", operation));
  }
  const bson::Value before = event["fullDocumentBeforeChange"];
  if (before.is(bson::Type::document)) return {.id = event["documentKey"]["_id"], .before = before};
  if (pre_images_ && operation != "insert") {
    throw Discontinuity("the pre-image of a changed document has expired or was never kept");
  }
  return {.id = event["documentKey"]["_id"]};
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
    if (error.fault() == mongo::Fault::history_lost) {
      throw Discontinuity("the oplog no longer reaches back to the checkpoint");
    }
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
  StreamTracker(mongo::Client& client, const plan::Catalog& catalog, const plan::Plan& plan,
                const ReadPoint& point, size_t batch_size)
      : client_(client),
        catalog_(catalog),
        plan_(plan),
        point_(point),
        batch_size_(std::min(batch_size, kMostChanges)) {}

  bson::Owned position() override { return doc("time", point_.time().value_or(bson::Timestamp{})); }

  std::unique_ptr<Feed> changes(bson::Value after, bson::Value through) override {
    const Slice slice{after["time"].as_timestamp(), through["time"].as_timestamp()};
    if (slice.after > slice.through) throw Discontinuity("the source's oplog ends before the checkpoint");
    return std::make_unique<ChangeStream>(client_, catalog_.inputs, plan_, slice, batch_size_);
  }

 private:
  mongo::Client& client_;
  const plan::Catalog& catalog_;
  const plan::Plan& plan_;
  const ReadPoint& point_;
  size_t batch_size_;
};

}  // namespace

std::unique_ptr<Tracker> make_stream_tracker(mongo::Client& client, const plan::Catalog& catalog,
                                             const plan::Plan& plan, const ReadPoint& point,
                                             size_t batch_size) {
  return std::make_unique<StreamTracker>(client, catalog, plan, point, batch_size);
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

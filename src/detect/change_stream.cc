#include "detect/change_stream.h"

#include <algorithm>

#include "bson/builder.h"
#include "detect/stream_events.h"
#include "mongo/cursor.h"
#include "mongo/error.h"

namespace viewtide::detect {
namespace {

using bson::doc;

constexpr int kAwaitMilliseconds = 20;

struct Followed {
  mongo::Client& client;
  const plan::Catalog& catalog;
  const plan::Plan& plan;
  size_t batch_size;
};

class ChangeStream final : public Feed {
 public:
  ChangeStream(const Followed& followed, bson::Timestamp after, bson::Timestamp through)
      : followed_(followed),
        interest_(Interest::of(followed.catalog, followed.plan)),
        start_(doc("startAtOperationTime", after.next())),
        through_(through),
        finished_(after >= through) {}

  std::vector<Change> next() override {
    std::vector<Change> changes;
    Stopwatch since_progress;
    while (changes.empty() && !finished_) {
      fetch();
      for (const auto& [index, event] : cursor_->batch()) {
        if (time_of_token(event["_id"]) > through_) break;
        changes.push_back(change_in(event, followed_.catalog, followed_.plan));
      }
      // All of a transaction's events share one time, so reaching the slice's last time would not be enough.
      finished_ = time_of_token(cursor_->resume_token()) > through_;
      const bson::Owned resume = doc("resumeAfter", cursor_->resume_token());
      if (resume != start_) since_progress = {};
      start_ = resume;
      // An empty batch proves nothing: the stream has to be seen to pass the slice's end.
      if (finished_ || !changes.empty() || fetches_ == 1) continue;
      if (since_progress.elapsed() > followed_.client.patience()) throw_stream_timed_out();
      push_oplog(followed_.client, interest_);
    }
    return changes;
  }

 private:
  void fetch() {
    const auto batch_size = static_cast<int64_t>(followed_.batch_size);
    ++fetches_;
    try {
      if (!cursor_) {
        cursor_.emplace(followed_.client, interest_.database, interest_.command(start_, batch_size));
      } else if (!cursor_->fetch(doc({{"batchSize", batch_size}, {"maxTimeMS", kAwaitMilliseconds}}))) {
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

  Followed followed_;
  Interest interest_;
  bson::Owned start_;  // the option of $changeStream that continues where we are
  bson::Timestamp through_;
  std::optional<mongo::Cursor> cursor_;
  int fetches_ = 0;
  bool finished_;
};

class StreamTracker final : public Tracker {
 public:
  StreamTracker(const Followed& followed, const ReadPoint& point) : followed_(followed), point_(point) {}

  bson::Owned position() override { return doc("time", point_.time().value_or(bson::Timestamp{})); }

  std::unique_ptr<Feed> changes(bson::Value after, bson::Value through) override {
    const bson::Timestamp start = after["time"].as_timestamp();
    const bson::Timestamp end = through["time"].as_timestamp();
    if (start > end) throw Discontinuity("the source's oplog ends before the checkpoint");
    return std::make_unique<ChangeStream>(followed_, start, end);
  }

 private:
  Followed followed_;
  const ReadPoint& point_;
};

}  // namespace

std::unique_ptr<Tracker> make_stream_tracker(mongo::Client& client, const plan::Catalog& catalog,
                                             const plan::Plan& plan, const ReadPoint& point,
                                             size_t batch_size) {
  return std::make_unique<StreamTracker>(Followed{client, catalog, plan, std::min(batch_size, kMostChanges)},
                                         point);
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

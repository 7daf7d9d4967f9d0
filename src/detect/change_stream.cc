#include "detect/change_stream.h"

#include <fmt/core.h>

#include <algorithm>

#include "bson/builder.h"
#include "detect/stream_events.h"
#include "mongo/cursor.h"
#include "mongo/error.h"

namespace viewtide::detect {
namespace {

using bson::doc;

constexpr int kAwaitMilliseconds = 20;
// Any slice is worth this long, and so is any one batch of it: a server's hiccup is no reason to rescan.
constexpr Duration kLeastLimit{2000};

struct Followed {
  mongo::Client& client;
  const plan::Catalog& catalog;
  const plan::Plan& plan;
  size_t batch_size;
};

class ChangeStream final : public Feed {
 public:
  ChangeStream(const Followed& followed, bson::Timestamp first, bson::Timestamp last, Slice::Worth worth = {})
      : followed_(followed),
        interest_(Interest::of(followed.catalog, followed.plan)),
        start_(doc("startAtOperationTime", first)),
        last_(last),
        worth_(std::move(worth)),
        finished_(first > last) {}

  std::vector<Change> next() override {
    while (true) {
      if (auto changes = next_unless_stalled()) return std::move(*changes);
      // A router is silent both while a shard is down and while one reads through other collections' writes.
      // A stream that starts at the slice's end has none of those to read.
      if (!ChangeStream(followed_, last_, last_).next_unless_stalled()) throw_stream_timed_out();
    }
  }

 private:
  std::optional<std::vector<Change>> next_unless_stalled() {
    std::vector<Change> changes;
    Stopwatch since_progress;
    while (changes.empty() && !finished_) {
      fetch();
      for (const auto& [index, event] : cursor_->batch()) {
        if (time_of_token(event["_id"]) > last_) break;
        changes.push_back(change_in(event, followed_.catalog, followed_.plan));
      }
      // All of a transaction's events share one time, so reaching the slice's last time would not be enough.
      const bson::Timestamp reached = time_of_token(cursor_->resume_token());
      finished_ = reached > last_;
      const bson::Owned resume = doc("resumeAfter", cursor_->resume_token());
      if (resume != start_) since_progress = {};
      start_ = resume;
      // Only the command that opens a stream takes a time limit. Resuming in a transaction reads it again.
      if (worth_ && changes.size() == kMostChanges &&
          time_of_token(cursor_->batch().first()["_id"]) < reached) {
        cursor_.reset();
      }
      // An empty batch proves nothing: the stream has to be seen to pass the slice's end.
      if (finished_ || !changes.empty() || fetches_ == 1) continue;
      if (since_progress.elapsed() > followed_.client.patience()) return std::nullopt;
      push_oplog(followed_.client, interest_);
    }
    return changes;
  }

  void fetch() {
    const auto batch_size = static_cast<int64_t>(followed_.batch_size);
    ++fetches_;
    try {
      if (!cursor_) {
        cursor_.emplace(followed_.client, interest_.database,
                        bson::with(interest_.command(start_, batch_size), "maxTimeMS", time_left()));
      } else if (!cursor_->fetch(doc({{"batchSize", batch_size}, {"maxTimeMS", kAwaitMilliseconds}}))) {
        throw Discontinuity("the server closed the change stream");
      }
    } catch (const mongo::Error& error) {
      if (error.fault() == mongo::Fault::history_lost) {
        throw Discontinuity("the oplog no longer reaches back to the checkpoint");
      }
      if (error.fault() == mongo::Fault::timed_out && !cursor_ && worth_ &&
          listing_.elapsed() > kLeastLimit / 2) {
        extend_limit();
      } else if (error.fault() != mongo::Fault::read_expired || !cursor_) {
        throw;
      }
      cursor_.reset();
      fetch();
    }
  }

  bson::Owned time_left() const {
    if (!worth_) return {};
    return std::clamp(limit_ - listing_.elapsed(), kLeastLimit, Duration(INT32_MAX)).count();
  }

  void extend_limit() {
    const std::optional<Duration> worth = worth_();
    if (!worth) {
      worth_ = nullptr;
      return;
    }
    // The server starts over, so less time than it has just had would be of no use.
    if (*worth <= limit_ || *worth - listing_.elapsed() <= kLeastLimit) {
      throw Overdue(fmt::format("reading the oplog's backlog would take longer than a rescan ({} so far)",
                                format_duration(listing_.elapsed())));
    }
    limit_ = *worth;
  }

  Followed followed_;
  Interest interest_;
  bson::Owned start_;  // the option of $changeStream that continues where we are
  bson::Timestamp last_;
  Slice::Worth worth_;
  Duration limit_ = kLeastLimit;
  Stopwatch listing_;
  std::optional<mongo::Cursor> cursor_;
  int fetches_ = 0;
  bool finished_;
};

class StreamTracker final : public Tracker {
 public:
  StreamTracker(const Followed& followed, const ReadPoint& point) : followed_(followed), point_(point) {}

  bson::Owned position() override { return doc("time", point_.time().value_or(bson::Timestamp{})); }

  std::unique_ptr<Feed> changes(const Slice& slice) override {
    const bson::Timestamp start = slice.after["time"].as_timestamp();
    const bson::Timestamp end = slice.through["time"].as_timestamp();
    if (start > end) throw Discontinuity("the source's oplog ends before the checkpoint");
    // A router opens a stream without reading any of it.
    const bool limited = followed_.catalog.deployment.topology == mongo::Topology::replica_set;
    return std::make_unique<ChangeStream>(followed_, start.next(), end, limited ? slice.worth : nullptr);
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

#include "detect/change_stream.h"

#include <fmt/core.h>

#include <algorithm>

#include "bson/builder.h"
#include "detect/listing_limit.h"
#include "detect/stream_events.h"
#include "mongo/cursor.h"
#include "mongo/error.h"

namespace viewtide::detect {
namespace {

using bson::doc;

constexpr int kAwaitMilliseconds = 20;
// How many times its patience a client waits for a shard that is up, but slow to find its changes.
constexpr int kMostStalls = 10;

struct Followed {
  mongo::Client& client;
  mongo::Topology topology;
  Following following;
  size_t batch_size;
  std::stop_token stop;
};

// The server fails in one of these ways on an oplog entry that it cannot turn into an event, such as a
// replacement with a field called `$v`.
bool may_be_about_an_event(const mongo::Error& error) {
  return error.fault() == mongo::Fault::rejected || error.code() == mongo::code::kUnknownError;
}

class ChangeStream final : public ChangeCursor {
 public:
  ChangeStream(Followed followed, bson::Timestamp first, bson::Timestamp last, Slice::TimeLimit worth = {})
      : followed_(std::move(followed)),

        start_(doc("startAtOperationTime", first)),
        last_(last),
        limit_(std::move(worth)),
        finished_(first > last) {}

  std::vector<Change> next() override {
    const Stopwatch watch;
    while (watch.elapsed() < kMostStalls * followed_.client.majority_timeout()) {
      if (auto changes = next_unless_stalled()) return std::move(*changes);
      // A router is silent both while a shard is down and while one reads through other collections' writes.
      // A stream that starts at the slice's end has none of those to read.
      if (!ChangeStream(followed_, last_, last_).next_unless_stalled()) throw_stream_timed_out();
    }
    throw Discontinuity(Discontinuity::Kind::backlog,
                        fmt::format("a shard has not got through its oplog's backlog in {}",
                                    format_duration(watch.elapsed())));
  }

 private:
  std::optional<std::vector<Change>> next_unless_stalled() {
    std::vector<Change> changes;
    Stopwatch since_progress;
    while (changes.empty() && !finished_) {
      if (followed_.stop.stop_requested()) throw Stopped();
      fetch();
      size_t events = 0;
      for (const auto& [index, event] : cursor_->batch()) {
        if (time_of_token(event["_id"]) > last_) break;
        ++events;
        if (filter_.takes(event)) followed_.following.take(event, changes);
      }
      // All of a transaction's events share one time, so reaching the slice's last time would not be enough.
      const bson::Timestamp reached = time_of_token(cursor_->resume_token());
      finished_ = reached > last_;
      const bson::Owned resume = doc("resumeAfter", cursor_->resume_token());
      if (resume != start_) since_progress = {};
      start_ = resume;
      // Only the command that opens a stream takes a time limit. Resuming in a transaction reads it again.
      if (limit_.applies() && events == kMostChanges &&
          time_of_token(cursor_->batch().first()["_id"]) < reached) {
        cursor_.reset();
      }
      // An empty batch proves nothing: the stream has to be seen to pass the slice's end.
      if (finished_ || events > 0 || fetches_ == 1) continue;
      if (since_progress.elapsed() > followed_.client.majority_timeout()) return std::nullopt;
      push_oplog(followed_.client, followed_.topology, filter_);
    }
    return changes;
  }

  void fetch() {
    const auto batch_size = static_cast<int64_t>(followed_.batch_size);
    ++fetches_;
    try {
      if (!cursor_) {
        cursor_.emplace(followed_.client, filter_.database,
                        bson::with(filter_.command(start_, batch_size), "maxTimeMS", limit_.max_time_ms()));
      } else if (!cursor_->fetch(doc({{"batchSize", batch_size}, {"maxTimeMS", kAwaitMilliseconds}}))) {
        throw Discontinuity(Discontinuity::Kind::history, "the server closed the change stream");
      }
    } catch (const mongo::Error& error) {
      if (error.fault() == mongo::Fault::history_lost) {
        throw Discontinuity(Discontinuity::Kind::history,
                            "the oplog no longer reaches back to the checkpoint");
      }
      if (error.fault() == mongo::Fault::timed_out && !cursor_ && limit_.may_have_expired()) {
        limit_.extend();
      } else if (may_be_about_an_event(error)) {
        give_up_if_repeated(error);
      } else if (error.fault() != mongo::Fault::read_expired || !cursor_) {
        throw;
      }
      cursor_.reset();
      fetch();
    }
  }

  // A rescan helps only if a stream past the slice can be had, so a failure of that is thrown as it is.
  void give_up_if_repeated(const mongo::Error& error) {
    const mongo::Cursor past(followed_.client, filter_.database, filter_.command(doc(), 0));
    if (!std::exchange(has_failed_, true)) return;
    throw Discontinuity(Discontinuity::Kind::history,
                        fmt::format("the server cannot report one of the changes: {}", error.what()));
  }

  Followed followed_;
  const StreamFilter& filter_ = followed_.following.filter;
  bson::Owned start_;  // the option of $changeStream that continues where we are
  bson::Timestamp last_;
  ListingLimit limit_;
  std::optional<mongo::Cursor> cursor_;
  int fetches_ = 0;
  bool has_failed_ = false;
  bool finished_;
};

class StreamTracker final : public Tracker {
 public:
  StreamTracker(Followed followed, std::function<bson::Timestamp()> end)
      : followed_(std::move(followed)), end_(std::move(end)) {}

  bson::Owned position() override { return doc("time", end_()); }

  std::unique_ptr<ChangeCursor> changes(const Slice& slice) override {
    const bson::Timestamp start = slice.after["time"].as_timestamp();
    const bson::Timestamp end = slice.through["time"].as_timestamp();
    if (start > end) {
      throw Discontinuity(Discontinuity::Kind::history, "the source's oplog ends before the checkpoint");
    }
    // A router opens a stream without reading any of it.
    const bool limited = followed_.topology == mongo::Topology::replica_set;
    return std::make_unique<ChangeStream>(followed_, start.next(), end, limited ? slice.worth : nullptr);
  }

 private:
  Followed followed_;
  std::function<bson::Timestamp()> end_;
};

}  // namespace

std::unique_ptr<Tracker> make_stream_tracker(mongo::Client& client, mongo::Topology topology,
                                             Following following, std::function<bson::Timestamp()> end,
                                             size_t batch_size, std::stop_token stop) {
  return std::make_unique<StreamTracker>(
      Followed{client, topology, std::move(following), std::min(batch_size, kMostChanges), std::move(stop)},
      std::move(end));
}

std::unique_ptr<Tracker> make_input_tracker(mongo::Client& client, const plan::Catalog& catalog,
                                            const plan::Plan& plan, const ReadPoint& point, size_t batch_size,
                                            std::stop_token stop) {
  return make_stream_tracker(
      client, catalog.deployment.topology, Following::of_inputs(catalog, plan),
      [&point] { return point.time().value_or(bson::Timestamp{}); }, batch_size, std::move(stop));
}

}  // namespace viewtide::detect

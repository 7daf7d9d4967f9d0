#include "detect/shared_stream.h"

#include <algorithm>
#include <utility>

#include "bson/builder.h"
#include "mongo/error.h"

namespace viewtide::detect {
namespace {

using bson::doc;
using namespace std::chrono_literals;

// A subscriber that falls further behind than this reads its next slice by a stream of its own.
constexpr size_t kMostBytes = size_t{8} << 20U;
// The server tells how far the stream has come only when a wait ends, so waits are short while anything is
// going on.
constexpr Duration kBusyWait = 3ms;
constexpr Duration kIdleWait = 500ms;
constexpr Duration kBusyFor = 100ms;
// Lets events gather, so that there is not a round trip for each.
constexpr Duration kNap = 3ms;
constexpr Duration kRetryPause = 500ms;
// After this long, a stream of the view's own can say what is wrong.
constexpr Duration kLongestWait = 3s;

class Listed final : public ChangeCursor {
 public:
  explicit Listed(std::vector<Change> changes) : changes_(std::move(changes)) {}
  std::vector<Change> next() override { return std::exchange(changes_, {}); }

 private:
  std::vector<Change> changes_;
};

class SharedTracker final : public Tracker {
 public:
  SharedTracker(SharedStream::Subscription& subscription, Following following, std::unique_ptr<Tracker> own,
                std::function<void()> push)
      : subscription_(subscription),
        following_(std::move(following)),
        own_(std::move(own)),
        push_(std::move(push)) {}

  bson::Owned position() override { return own_->position(); }

  std::unique_ptr<ChangeCursor> changes(const Slice& slice) override {
    const bson::Timestamp start = slice.after["time"].as_timestamp();
    const bson::Timestamp end = slice.through["time"].as_timestamp();
    const auto events = start < end ? subscription_.events(start, end, push_) : std::nullopt;
    if (!events) return own_->changes(slice);
    std::vector<Change> changes;
    changes.reserve(events->size());
    for (const bson::Owned& event : *events) following_.take(event, changes);
    return std::make_unique<Listed>(std::move(changes));
  }

 private:
  SharedStream::Subscription& subscription_;
  Following following_;
  std::unique_ptr<Tracker> own_;
  std::function<void()> push_;
};

}  // namespace

void SharedStream::Subscriber::forget_through(bson::Timestamp time) {
  for (; !events.empty() && events.front().time <= time; events.pop_front()) {
    bytes -= events.front().fields.bytes().size();
  }
  if (complete_after) complete_after = std::max(*complete_after, time);
}

SharedStream::SharedStream(mongo::Uri uri, const std::string& database)
    : uri_(std::move(uri)),
      wanted_{.database = database},
      thread_([this](const std::stop_token& stop) { keep_reading(stop); }) {}

std::unique_ptr<SharedStream::Subscription> SharedStream::subscribe(StreamFilter filter,
                                                                    std::function<void()> on_change) {
  const std::lock_guard lock(mutex_);
  wanted_.widen(filter);
  subscribers_.push_front({std::move(filter), std::move(on_change)});
  changed_.notify_all();
  return std::make_unique<Subscription>(*this, subscribers_.begin());
}

// Its failures are not reported: they send each view to a stream of its own, which fails in that view's name.
void SharedStream::keep_reading(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !subscribers_.empty(); }) && !stop.stop_requested()) {
    const StreamFilter filter = wanted_;
    lock.unlock();
    try {
      mongo::Client client(uri_, mongo::Calls::brief);
      read(client, filter, stop);
      lock.lock();
    } catch (const Error& error) {
      lock.lock();
      const auto* known = dynamic_cast<const mongo::Error*>(&error);
      if (known == nullptr || known->fault() != mongo::Fault::transient) start_afresh();
      changed_.wait_for(lock, stop, kRetryPause, [] { return false; });
    }
  }
}

// Opening it again at the time that it had passed repeats some events, which does no harm.
void SharedStream::read(mongo::Client& client, const StreamFilter& filter, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const bson::Owned start = passed_ ? doc("startAtOperationTime", *passed_) : doc();
  lock.unlock();
  mongo::Cursor cursor(client, filter.database, filter.command(start, 0));
  for (Stopwatch since_event; !stop.stop_requested();) {
    lock.lock();
    hand_out(cursor, filter);
    if (wanted_ != filter || subscribers_.empty()) return;
    if (!cursor.batch().empty()) since_event = {};
    if (cursor.batch().bytes().size() < kMostBytes / 1000) {
      changed_.wait_for(lock, stop, kNap, [&] { return waiting_ > 0; });
    }
    const Duration wait = waiting_ > 0 || since_event.elapsed() < kBusyFor ? kBusyWait : kIdleWait;
    lock.unlock();
    if (!cursor.fetch(
            doc({{"batchSize", static_cast<int64_t>(kMostChanges)}, {"maxTimeMS", wait.count()}}))) {
      throw Discontinuity(Discontinuity::Kind::history, "the server closed the change stream");
    }
  }
}

void SharedStream::hand_out(const mongo::Cursor& cursor, const StreamFilter& filter) {
  const bson::Timestamp now_passed = time_of_token(cursor.resume_token());
  for (Subscriber& subscriber : subscribers_) {
    if (!subscriber.complete_after && filter.covers(subscriber.filter)) {
      subscriber.complete_after = passed_.value_or(now_passed);
      subscriber.on_change();  // it may have missed one
    }

    if (!subscriber.complete_after) continue;
    const size_t before = subscriber.bytes;
    for (const auto& [index, event] : cursor.batch()) {
      if (!subscriber.filter.takes(event)) continue;
      subscriber.events.push_back({time_of_token(event["_id"]), event});
      subscriber.bytes += event.bytes().size();
    }
    if (subscriber.bytes > before) subscriber.on_change();
    while (subscriber.bytes > kMostBytes) subscriber.forget_through(subscriber.events.front().time);
  }
  passed_ = std::max(passed_.value_or(now_passed), now_passed);
  changed_.notify_all();
}

void SharedStream::start_afresh() {
  passed_.reset();
  for (Subscriber& subscriber : subscribers_) {
    subscriber.forget_through({UINT32_MAX, UINT32_MAX});
    subscriber.complete_after.reset();
  }
  changed_.notify_all();
}

SharedStream::Subscription::~Subscription() {
  const std::lock_guard lock(stream_.mutex_);
  stream_.subscribers_.erase(subscriber_);
}

std::optional<bson::Timestamp> SharedStream::Subscription::latest_passed() const {
  const std::lock_guard lock(stream_.mutex_);
  const auto& events = subscriber_->events;
  const auto found = std::find_if(events.rbegin(), events.rend(),
                                  [&](const Event& event) { return event.time < stream_.passed_; });
  return found == events.rend() ? std::nullopt : std::optional(found->time);
}

std::unique_ptr<Tracker> SharedStream::Subscription::tracker(Following following,
                                                             std::unique_ptr<Tracker> own,
                                                             std::function<void()> push) {
  return std::make_unique<SharedTracker>(*this, std::move(following), std::move(own), std::move(push));
}

std::optional<std::vector<bson::Owned>> SharedStream::Subscription::events(
    bson::Timestamp after, bson::Timestamp through, const std::function<void()>& push) {
  std::unique_lock lock(stream_.mutex_);
  const auto has_limit = [&] { return subscriber_->complete_after && *subscriber_->complete_after <= after; };
  const auto wait = [&](Duration most) {
    ++stream_.waiting_;
    stream_.changed_.notify_all();
    const bool over =
        stream_.changed_.wait_for(lock, most, [&] { return !has_limit() || stream_.passed_ > through; });
    --stream_.waiting_;
    return over;
  };
  if (!wait(kBusyWait)) {
    lock.unlock();
    push();
    lock.lock();
    if (!wait(kLongestWait)) return std::nullopt;
  }
  if (!has_limit()) return std::nullopt;
  subscriber_->forget_through(after);
  std::vector<bson::Owned> slice;
  for (const Event& event : subscriber_->events) {
    if (event.time > after && event.time <= through) slice.push_back(event.fields);
  }
  return slice;
}

}  // namespace viewtide::detect

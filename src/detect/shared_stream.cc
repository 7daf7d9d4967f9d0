#include "detect/shared_stream.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/log.h"
#include "bson/builder.h"
#include "mongo/error.h"

namespace viewtide::detect {
namespace {

using bson::doc;
using namespace std::chrono_literals;

// A subscriber that falls further behind than this reads its next slice by a stream of its own.
constexpr size_t kMostBytes = size_t{8} << 20U;
constexpr size_t kMostBytesOfAll = size_t{128} << 20U;
// The server tells how far the stream has come only when a wait ends, so waits are short while anything is
// going on.
constexpr Duration kBusyWait = 3ms;
constexpr Duration kIdleWait = 500ms;
constexpr Duration kBusyFor = 100ms;
// A wait cannot be cut short, and on a loaded machine a refresh may be slow to come and ask.
constexpr Duration kAlertWait = 20ms;
constexpr Duration kAlertFor = 2s;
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

SharedStream::SharedStream(mongo::Uri uri)
    : uri_(std::move(uri)), thread_([this](const std::stop_token& stop) { keep_reading(stop); }) {}

std::unique_ptr<SharedStream::Subscription> SharedStream::subscribe(StreamFilter filter,
                                                                    std::function<void()> on_change) {
  const std::lock_guard lock(mutex_);
  wanted_.widen(filter);
  std::string database = filter.database;
  changed_.notify_all();
  return std::make_unique<Subscription>(
      shared_from_this(),
      subscribers_.emplace(std::move(database), Subscriber{std::move(filter), std::move(on_change)}));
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
      // What answers next may have been put back from a backup, which only a refresh would notice.
      for (auto& [database, subscriber] : subscribers_) subscriber.is_told_of_all = false;
      told_of_all_ = 0;
      changed_.wait_for(lock, stop, kRetryPause, [] { return false; });
    }
  }
}

// Opening it again at the time that it had passed repeats some events, which does no harm.
void SharedStream::read(mongo::Client& client, const StreamFilter& filter, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const bson::Owned start = passed_ ? doc("startAtOperationTime", *passed_) : doc();
  lock.unlock();
  mongo::Cursor cursor(client, filter.database_of_command(), filter.command(start, 0));
  while (!stop.stop_requested()) {
    lock.lock();
    hand_out(cursor, filter);
    if (wanted_ != filter || subscribers_.empty()) return;
    if (!cursor.batch().empty()) since_demand_ = {};
    if (cursor.batch().bytes().size() < kMostBytes / 1000) {
      changed_.wait_for(lock, stop, kNap, [&] { return waiting_ > 0; });
    }
    Duration wait = since_demand_.elapsed() < kAlertFor ? kAlertWait : kIdleWait;
    if (waiting_ > 0 || since_demand_.elapsed() < kBusyFor) wait = kBusyWait;
    lock.unlock();
    if (!cursor.fetch(
            doc({{"batchSize", static_cast<int64_t>(kMostChanges)}, {"maxTimeMS", wait.count()}}))) {
      throw Discontinuity(Discontinuity::Kind::history, "the server closed the change stream");
    }
  }
}

void SharedStream::hand_out(const mongo::Cursor& cursor, const StreamFilter& filter) {
  const bson::Timestamp now_passed = time_of_token(cursor.resume_token());
  if (told_of_all_ < subscribers_.size()) admit_subscribers(filter, passed_.value_or(now_passed));

  std::set<Subscriber*> takers;
  for (const bson::Field& event : cursor.batch()) {
    for_each_taker(event.value, [&](Subscriber& subscriber) {
      subscriber.events.push_back({time_of_token(event.value["_id"]), event.value});
      subscriber.bytes += event.value.bytes().size();
      takers.insert(&subscriber);
    });
  }
  const size_t most_bytes = std::min(kMostBytes, kMostBytesOfAll / (subscribers_.size() + 1));
  for (Subscriber* subscriber : takers) {
    subscriber->on_change();
    while (subscriber->bytes > most_bytes) subscriber->forget_through(subscriber->events.front().time);
  }
  passed_ = std::max(passed_.value_or(now_passed), now_passed);
  ++fetches_;
  changed_.notify_all();
}

void SharedStream::admit_subscribers(const StreamFilter& filter, bson::Timestamp complete_after) {
  for (auto& [database, subscriber] : subscribers_) {
    if (subscriber.is_told_of_all || !filter.covers(subscriber.filter)) continue;
    if (!subscriber.complete_after) subscriber.complete_after = complete_after;
    subscriber.is_told_of_all = true;
    ++told_of_all_;
    subscriber.on_change();  // it may have missed one
  }
}

void SharedStream::for_each_taker(bson::Value event, const std::function<void(Subscriber&)>& visit) {
  const auto offer = [&](const std::pair<Subscribers::iterator, Subscribers::iterator>& some) {
    for (auto& [database, subscriber] : std::ranges::subrange(some.first, some.second)) {
      if (subscriber.complete_after && subscriber.filter.takes(event)) visit(subscriber);
    }
  };
  // A stream of one database does not name it, and a rename may name two.
  const std::string_view from = event["ns"]["db"].as_string();
  const std::string_view to = event["to"]["db"].as_string();
  offer(from.empty() ? std::pair(subscribers_.begin(), subscribers_.end()) : subscribers_.equal_range(from));
  if (!from.empty() && to != from) offer(subscribers_.equal_range(to));
}

void SharedStream::start_afresh() {
  passed_.reset();
  for (auto& [database, subscriber] : subscribers_) {
    subscriber.forget_through({UINT32_MAX, UINT32_MAX});
    subscriber.complete_after.reset();
  }
  changed_.notify_all();
}

bool SharedStream::await(std::unique_lock<std::mutex>& lock, const std::function<bool()>& is_over,
                         const std::function<void()>& push) {
  const auto wait = [&](Duration most) {
    ++waiting_;
    changed_.notify_all();
    const bool over = changed_.wait_for(lock, most, is_over);
    --waiting_;
    return over;
  };
  if (is_over() || wait(kBusyWait)) return true;
  lock.unlock();
  push();
  lock.lock();
  return wait(kLongestWait);
}

bool SharedStream::has_told_of(bson::Timestamp time, const std::function<void()>& push) {
  std::unique_lock lock(mutex_);
  const auto is_reading = [&] { return !subscribers_.empty() && told_of_all_ == subscribers_.size(); };
  return await(
             lock, [&] { return !is_reading() || passed_ > time; }, push) &&
         is_reading();
}

// The fetch that is under way may have begun before the writes.
void SharedStream::let_catch_up() {
  std::unique_lock lock(mutex_);
  if (subscribers_.empty() || !passed_) return;
  since_demand_ = {};
  changed_.wait_for(lock, kLongestWait,
                    [&, before = fetches_] { return fetches_ >= before + 2 || !passed_; });
}

void SharedStreams::let_catch_up() {
  std::unique_lock lock(mutex_);
  if (streams_.size() != 1) return;
  const std::shared_ptr<SharedStream> stream = streams_.begin()->second;
  lock.unlock();
  stream->let_catch_up();
}

// A service with one database needs no rights beyond it, and is not asked for any.
std::shared_ptr<SharedStream> SharedStreams::of(const std::string& database) {
  std::unique_lock lock(mutex_);
  if (!may_watch_cluster_ && !streams_.empty() && !streams_.contains(database)) {
    lock.unlock();
    const bool allowed = may_watch_cluster(database);
    lock.lock();
    if (!std::exchange(may_watch_cluster_, allowed).has_value() && !allowed) {
      log::warn(
          "this user may not watch the whole cluster, so each database takes a change stream, a "
          "connection and a thread of its own. With the role readAnyDatabase they would share one");
    }
  }
  std::shared_ptr<SharedStream>& stream =
      may_watch_cluster_.value_or(false) ? streams_.begin()->second : streams_[database];
  if (!stream) stream = std::make_shared<SharedStream>(uri_);
  return stream;
}

void SharedStreams::keep_only(const std::set<std::string>& databases) {
  const std::lock_guard lock(mutex_);
  if (may_watch_cluster_.value_or(true)) return;
  std::erase_if(streams_, [&](const auto& entry) { return !databases.contains(entry.first); });
}

bool SharedStreams::may_watch_cluster(const std::string& database) const try {
  mongo::Client client(uri_, mongo::Calls::brief);
  const StreamFilter trial{.database = database, .other_databases = {database}};
  const mongo::Cursor unread(client, trial.database_of_command(), trial.command(doc(), 0));
  return true;
} catch (const mongo::Error& error) {
  if (error.fault() != mongo::Fault::denied && error.fault() != mongo::Fault::rejected) throw;
  return false;
}

SharedStream::Subscription::~Subscription() {
  const std::lock_guard lock(stream_->mutex_);
  if (subscriber_.is_told_of_all) --stream_->told_of_all_;
  stream_->subscribers_.erase(place_);
}

std::optional<bson::Timestamp> SharedStream::Subscription::latest_passed() const {
  const std::lock_guard lock(stream_->mutex_);
  const auto& events = subscriber_.events;
  const auto found = std::find_if(events.rbegin(), events.rend(),
                                  [&](const Event& event) { return event.time < stream_->passed_; });
  return found == events.rend() ? std::nullopt : std::optional(found->time);
}

std::unique_ptr<Tracker> SharedStream::Subscription::tracker(Following following,
                                                             std::unique_ptr<Tracker> own,
                                                             std::function<void()> push) {
  return std::make_unique<SharedTracker>(*this, std::move(following), std::move(own), std::move(push));
}

std::optional<std::vector<bson::Owned>> SharedStream::Subscription::events(
    bson::Timestamp after, bson::Timestamp through, const std::function<void()>& push) {
  std::unique_lock lock(stream_->mutex_);
  const auto has_events = [&] { return subscriber_.complete_after && *subscriber_.complete_after <= after; };
  const auto is_over = [&] { return !has_events() || stream_->passed_ > through; };
  if (!stream_->await(lock, is_over, push) || !has_events()) return std::nullopt;
  subscriber_.forget_through(after);
  std::vector<bson::Owned> slice;
  for (const Event& event : subscriber_.events) {
    if (event.time > after && event.time <= through) slice.push_back(event.fields);
  }
  return slice;
}

}  // namespace viewtide::detect

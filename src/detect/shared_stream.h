#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>

#include "detect/read_point.h"
#include "detect/stream_events.h"

namespace viewtide::detect {

// One change stream for many views, since each stream scans the whole oplog. A thread
// of its own reads it, and keeps each subscriber's latest events in memory. Thread-safe.
class SharedStream : public std::enable_shared_from_this<SharedStream> {
 public:
  // A view's share. Not thread-safe.
  class Subscription;

  explicit SharedStream(mongo::Uri uri);

  // `on_change` is called from the stream's thread, and must not call back.
  std::unique_ptr<Subscription> subscribe(StreamFilter filter, std::function<void()> on_change);

  // Waits a little for every subscriber to have been told of its changes up to that time, and returns whether
  // they have. `push` makes the oplog move.
  bool has_told_of(bson::Timestamp time, const std::function<void()>& push);
  // The server reads every write in order to find a stream's events, and gives none until it has got to the
  // last. So whoever writes in bulk calls this in between. It waits a little, for the stream to get there.
  void let_catch_up();

 private:
  struct Event {
    bson::Timestamp time;
    bson::Owned fields;
  };

  struct Subscriber {
    StreamFilter filter;
    std::function<void()> on_change;
    std::deque<Event> events;
    size_t bytes = 0;
    // `events` has all that the stream has given of later times than this. Unset until the stream covers the
    // filter.
    std::optional<bson::Timestamp> complete_after;
    bool is_told_of_all = false;

    void forget_through(bson::Timestamp time);
  };
  // By database, so that an event costs nothing for the views of other tenants.
  using Subscribers = std::multimap<std::string, Subscriber, std::less<>>;

  void keep_reading(const std::stop_token& stop);
  void read(mongo::Client& client, const StreamFilter& filter, const std::stop_token& stop);
  void hand_out(const mongo::Cursor& cursor, const StreamFilter& filter);
  void admit_subscribers(const StreamFilter& filter, bson::Timestamp complete_after);
  void for_each_taker(bson::Value event, const std::function<void(Subscriber&)>& visit);
  void start_afresh();

  bool await(std::unique_lock<std::mutex>& lock, const std::function<bool()>& is_over,
             const std::function<void()>& push);

  mongo::Uri uri_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  Subscribers subscribers_;
  size_t told_of_all_ = 0;  // how many of them are
  StreamFilter wanted_;
  std::optional<bson::Timestamp> passed_;  // every event from before this time has been handed out
  int waiting_ = 0;
  uint64_t fetches_ = 0;
  Stopwatch since_demand_;  // since the last event, or the last bulk write
  std::jthread thread_;
};

class SharedStream::Subscription {
 public:
  Subscription(std::shared_ptr<SharedStream> stream, Subscribers::iterator place)
      : stream_(std::move(stream)), place_(place) {}
  ~Subscription();
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;

  const StreamFilter& filter() const { return subscriber_.filter; }

  // The time of the latest event that the stream is known to have passed.
  std::optional<bson::Timestamp> latest_passed() const;

  // Takes slices from the shared stream where it has them whole, and from `own` otherwise. `push` makes the
  // oplog move.
  std::unique_ptr<Tracker> tracker(Following following, std::unique_ptr<Tracker> own,
                                   std::function<void()> push);

  // The events with after < time <= through, once the stream has passed them. Nothing if it does not have
  // them all.
  std::optional<std::vector<bson::Owned>> events(bson::Timestamp after, bson::Timestamp through,
                                                 const std::function<void()>& push);

 private:
  std::shared_ptr<SharedStream> stream_;
  Subscribers::iterator place_;
  Subscriber& subscriber_ = place_->second;
};

// The shared streams of one cluster: one for all databases if the user may watch the whole cluster, and else
// one for each. Thread-safe.
class SharedStreams {
 public:
  explicit SharedStreams(mongo::Uri uri) : uri_(std::move(uri)) {}

  // Started when it is first asked for. Throws if it has to ask the server about rights, and gets no answer.
  std::shared_ptr<SharedStream> of(const std::string& database);
  // Where each database has a stream, those of any others end with their last subscription.
  void keep_only(const std::set<std::string>& databases);
  // Where there is a single stream. To hurry one for each database would cost more than it saves.
  void let_catch_up();

 private:
  bool may_watch_cluster(const std::string& database) const;

  mongo::Uri uri_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<SharedStream>> streams_;  // by the first database that each was for
  std::optional<bool> may_watch_cluster_;
};

}  // namespace viewtide::detect

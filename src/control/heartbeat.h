#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "control/record.h"

namespace viewtide::control {

// Renews leases from a thread of its own, with one request for all of those in a database. Thread-safe.
class Heartbeat {
 public:
  Heartbeat(mongo::Uri uri, Duration lease_length);

  Duration lease_length() const { return lease_length_; }

  struct Entry {
    RecordId id;
    std::string token;
    std::atomic<bool> is_lost = false;  // it was given up, or another worker has taken over
  };
  // The lease is renewed for as long as the entry lives.
  std::shared_ptr<Entry> add(RecordId id, std::string token);

 private:
  using Entries = std::vector<std::shared_ptr<Entry>>;
  void keep_beating(const std::stop_token& stop);
  void renew(mongo::Client& client, const std::string& database, const Entries& entries) const;

  mongo::Uri uri_;
  Duration lease_length_;
  std::mutex mutex_;
  std::condition_variable_any stopping_;
  std::vector<std::weak_ptr<Entry>> entries_;
  std::jthread thread_;
};

// The expression for a lease's end, by the server's clock.
bson::Owned from_now(Duration length);

}  // namespace viewtide::control

#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "control/record.h"

namespace viewtide::control {

enum class Holder { command, service };

// The right to work on one view, in _viewtide.leases. It is renewed from a thread of its own and given up
// with this object. It goes by the server's clock, and only keeps workers out of each other's way: what makes
// a late write harmless is the Fence.
class Lease {
 public:
  // `owner` identifies the state folder; its lease is taken at once. Throws HeldElsewhere if another's still
  // runs.
  Lease(mongo::Client& client, RecordId id, const std::string& owner, Duration length,
        Holder holder = Holder::command, std::stop_token stop = {});
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  // Different for each taking.
  const std::string& token() const { return token_; }
  // Throws HeldElsewhere if a renewal found that another worker has taken over, and Stopped once `stop` is
  // requested.
  void check() const;
  bool is_lost() const { return lost_; }
  // How many views the least busy service that stands by for this one holds, as of the last renewal.
  std::optional<int64_t> standby_load() const;
  // Renews it now, and returns its new end by the server's clock. Throws HeldElsewhere if it is another's.
  Date renew() const;
  Duration length() const { return length_; }
  // Removes the lease's document, for a view that is being dropped.
  void forget();

 private:
  class Heartbeat;
  // Returns the lease as changed, or null if it is no longer ours.
  bson::Owned change(mongo::Client& client, bson::Value changes) const;

  mongo::Client& client_;
  RecordId id_;
  std::string token_;
  Duration length_;
  std::stop_token stop_;
  mutable std::atomic<bool> lost_ = false;
  std::atomic<int64_t> standby_load_ = -1;
  std::unique_ptr<Heartbeat> heartbeat_;
};

struct Holding {
  std::string process;  // "host:pid"
  Holder holder = Holder::command;
  bool ended = false;  // and was not given up: its holder has died, or cannot reach the server
};
// Nothing if the view has never had a lease, or the last one was given up.
std::optional<Holding> read_lease(mongo::Client& client, const RecordId& id);

// Never throws, and is false if it cannot tell.
bool is_held(mongo::Client& client, const RecordId& id);

// Tells the view's holder that a service with so many views could take it.
void stand_by(mongo::Client& client, const RecordId& id, int64_t load);
// Ends a lease of this process from outside the thread that has it, for a shutdown that cannot wait.
void abandon_lease(mongo::Client& client, const RecordId& id);

}  // namespace viewtide::control

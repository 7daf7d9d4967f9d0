#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "publish/record.h"

namespace viewtide::publish {

// The right to work on one view, in _viewtide.leases. It is renewed from a thread of its own and given up
// with this object. It goes by the server's clock, and only keeps workers out of each other's way: what makes
// a late write harmless is the Fence.
class Lease {
 public:
  // `owner` identifies the state folder; its lease is taken at once. Throws HeldElsewhere if another's still
  // runs.
  Lease(mongo::Client& client, RecordId id, const std::string& owner, Duration length);
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  // Different for each taking.
  const std::string& token() const { return token_; }
  // Throws HeldElsewhere if a renewal found that another worker has taken over.
  void check() const;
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
  mutable std::atomic<bool> lost_ = false;
  std::unique_ptr<Heartbeat> heartbeat_;
};

// Who holds the view's lease now, as "host:pid".
std::optional<std::string> lease_holder(mongo::Client& client, const RecordId& id);

}  // namespace viewtide::publish

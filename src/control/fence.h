#pragma once

#include <functional>
#include <optional>
#include <string>

#include "control/lease.h"
#include "control/record.h"
#include "mongo/catalog.h"

namespace viewtide::control {

// What a worker writes into the record as it takes a view.
struct Claim {
  plan::Footprint footprint;
  std::string definition;
  std::string_view strategy;
  bool adopting = false;
  bool merging = false;
  std::string as_written;
  Date configured_at;  // when the worker read this definition, so that the later of two wins
  std::string strategy_reason;
  bool has_feed = false;
};

// Sends a write command to the target's database.
using Send = std::function<bson::Owned(bson::Value command)>;

// The only way to write a view's record or rows. Making one raises the record's epoch, and from then on any
// write through an older Fence throws HeldElsewhere and changes nothing.
class Fence {
 public:
  // `seen` is the record as it was before the slice was fixed. Throws ConcurrentChange if it has been written
  // since.
  Fence(mongo::Client& client, const mongo::Deployment& deployment, RecordId id, const Lease& lease,
        const std::optional<Record>& seen, const Claim& claim);

  int64_t epoch() const { return epoch_; }
  int64_t sequence() const { return sequence_; }
  mongo::Client& client() const { return client_; }  // the target's
  const RecordId& id() const { return id_; }
  const Lease& lease() const { return lease_; }
  // False on a standalone server.
  bool is_replicated() const { return replicated_; }

  // Durably sets fields of the record.
  void set(bson::Value fields);
  // The same, in one transaction with whatever `writes` sends. A standalone server has no transactions: there
  // the fence is tested first, and the fields are set last.
  //
  // A transaction fails if a document has changed between its start and its own write to it. With the record
  // last, that time is as short as it can be.
  //
  // A commit that is left unconfirmed becomes durable with the next that is not, or else makes that one fail.
  enum class Order { record_first, record_last };
  using Commit = mongo::Transaction::Commit;
  void set_with(bson::Value fields, const std::function<void(const Send&)>& writes,
                Order order = Order::record_first, Commit commit = Commit::durable);

 private:
  bson::Owned fenced_update(bson::Value fields) const;
  int64_t sequence_in(bson::Value reply) const;

  mongo::Client& client_;
  bool replicated_;
  RecordId id_;
  const Lease& lease_;
  int64_t epoch_;
  int64_t sequence_;
  Commit last_commit_ = Commit::durable;
};

}  // namespace viewtide::control

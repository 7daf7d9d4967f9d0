#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "control/heartbeat.h"
#include "control/record.h"

namespace viewtide::control {

enum class Holder { command, service };

// The right to work on one view, in _viewtide.leases. It is renewed by a heartbeat, and given up
// with this object. It goes by the server's clock, and only keeps workers out of each other's way: what makes
// a late write harmless is the Fence.
class Lease {
 public:
  // `owner` identifies the state folder; its lease is taken at once. Throws HeldElsewhere if another's still
  // runs.
  Lease(mongo::Client& client, RecordId id, const std::string& owner, std::shared_ptr<Heartbeat> heartbeat,
        Holder holder = Holder::command, std::stop_token stop = {});
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  // Different for each taking.
  const std::string& token() const { return entry_->token; }
  // Throws HeldElsewhere if a renewal found that another worker has taken over, and Stopped once `stop` is
  // requested.
  void check() const;
  bool is_lost() const { return entry_->is_lost; }
  // Renews it now, and returns its new end by the server's clock. Throws HeldElsewhere if it is another's.
  Date renew() const { return renew(client_); }
  Date renew(mongo::Client& through) const;
  // Ends it early. A failure is ignored, since the lease then runs out by itself.
  void give_up(mongo::Client& through) noexcept;
  // Before any transaction, if the client has been released: a successor has to know which session to end.
  void name_session();
  Duration length() const { return heartbeat_->lease_length(); }
  // Removes the lease's document, for a view that is being dropped.
  void forget();

 private:
  // Returns the lease as changed, or null if it is no longer ours.
  bson::Owned change(mongo::Client& client, bson::Value changes) const;

  mongo::Client& client_;
  std::shared_ptr<Heartbeat> heartbeat_;
  std::shared_ptr<Heartbeat::Entry> entry_;
  std::stop_token stop_;
  bson::Owned session_;
};

struct Holding {
  std::string process;  // "host:pid"
  Holder holder = Holder::command;
  bool ended = false;  // and was not given up: its holder has died, or cannot reach the server
  std::string token;
  // How many views the last service to stand by for this one held, and how long ago it said so.
  std::optional<int64_t> standby_load;
  Duration standby_silence{};

  // Nothing for a lease that was given up.
  static std::optional<Holding> from_bson(bson::Value lease, Date now);
};
// Nothing if the view has never had a lease, or the last one was given up.
std::optional<Holding> read_lease(mongo::Client& client, const RecordId& id);

// Never throws, and is false if it cannot tell.
bool is_held(mongo::Client& client, const RecordId& id);

// Tells the holders of some views in a database that a service with so many views could take them.
void stand_by(mongo::Client& client, const std::string& database, const std::vector<std::string>& views,
              int64_t load);
// Ends a lease of this process from outside the thread that has it, for a shutdown that cannot wait.
void abandon_lease(mongo::Client& client, const RecordId& id);

}  // namespace viewtide::control

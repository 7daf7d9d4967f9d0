#pragma once

#include <memory>
#include <string>

#include "bson/value.h"
#include "mongo/error.h"
#include "mongo/uri.h"

namespace viewtide::mongo {

// Where a command goes: to the primary, or where the URI's read preference says.
enum class Route { primary, preferred };

// One server, as the driver numbers them, and the route that led to it. A cursor stays where it was opened.
struct Member {
  uint32_t server = 0;  // 0 for whichever is primary at the time
  Route route = Route::primary;
};

// A connection to one deployment, made on first use. Every call throws mongo::Error and none is retried: the
// caller knows what is safe to repeat. Not thread-safe, but may be handed from one thread to another.
class Client {
 public:
  explicit Client(Uri uri, Calls calls = Calls::of_any_length);
  ~Client();
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  const Uri& uri() const { return uri_; }
  // Lets other clients use the connection, and its sessions, until the next call. No cursor or transaction
  // may be open.
  void release();
  // After a failure: if no server was found, forgets the sessions and all that was known of the servers. No
  // cursor or transaction may be open.
  void reconnect();
  // How long to wait for a majority of the members: the URI's wTimeoutMS, or 30 s.
  Duration majority_timeout() const;

  bson::Owned run(const std::string& database, bson::Value command, Member member = {});
  // Returns once a majority of the members hold the write, and with it every earlier one.
  bson::Owned run_durably(const std::string& database, bson::Value command);
  // Returns once the primary has applied the write, which an election may still undo.
  bson::Owned run_unconfirmed(const std::string& database, bson::Value command);

  Member select(Route route);
  // Whether the last search for a server timed out, so that cleaning up need not wait for another.
  bool was_unreachable() const;

  // Names the session of this client's transactions until it is released, for a successor's killSessions.
  bson::Owned transaction_session();

 private:
  friend class Transaction;
  struct Driver;

  Uri uri_;
  std::unique_ptr<Driver> driver_;
};

// Aborted unless it is committed. A client has one at a time.
class Transaction {
 public:
  // Whether the commit waits for a majority.
  enum class Commit { durable, unconfirmed };
  explicit Transaction(Client& client, Commit commit = Commit::durable);
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  bson::Owned run(const std::string& database, bson::Value command);
  void commit() const;

 private:
  Client::Driver& driver_;
};

}  // namespace viewtide::mongo

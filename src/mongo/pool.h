#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "mongo/driver.h"
#include "mongo/uri.h"

// The driver's client pools. Private to this folder.
namespace viewtide::mongo {

// Watches a deployment's servers from threads of the driver's own, so that no call waits for a member that it
// does not use. Thread-safe.
class Pool {
 public:
  // An SRV name is looked up here, which can fail.
  Pool(const std::string& uri, Calls calls);
  ~Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  struct Return {
    mongoc_client_pool_t* pool;
    void operator()(mongoc_client_t* client) const { mongoc_client_pool_push(pool, client); }
  };
  // One connection to each server, with the sessions that have been started on it.
  struct Loan {
    std::unique_ptr<mongoc_client_t, Return> client;
    // Cursors stay open across transactions, so the two cannot share a session.
    SessionHandle cursor_session;
    SessionHandle transaction_session;
  };
  // Never waits, and lends what came back last. The pool must outlive the loan.
  std::unique_ptr<Loan> lend();
  void take_back(std::unique_ptr<Loan> loan);

  // For a pool that has found no server. It remembers the latest election, so it would never accept the
  // primary of a replica set that was put back from a backup.
  void retire() { retired_ = true; }
  bool is_retired() const { return retired_; }

 private:
  Handle<mongoc_client_pool_t, mongoc_client_pool_destroy> pool_;
  std::atomic<bool> retired_ = false;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Loan>> idle_;
};

// The pools that the copies of one Uri share. The driver sets a time-out for a whole pool, so each kind of
// call has its own. Thread-safe.
class Pools {
 public:
  // Makes it on first use, and again once it has been retired.
  std::shared_ptr<Pool> get(const std::string& uri, Calls calls);

 private:
  std::mutex mutex_;
  std::array<std::shared_ptr<Pool>, 2> pools_;
};

}  // namespace viewtide::mongo

#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "harness/database.h"
#include "harness/feed_replica.h"
#include "harness/server.h"

namespace viewtide::harness {

// Accounts in branches, with money moving between them in transactions for as long as this object lives. All
// balances add up to zero, so the rows of a `delta` view of them must too, and a reader checks that over and
// over.
class Bank {
 public:
  // The tables of viewtide.toml: `delta` views with feeds, among them joins, the clock, a collation, facets
  // and a window; a `bucket` view; and three that write into the accounts and the branches.
  static std::string views();

  Bank(Cluster& cluster, uint64_t seed);

  // Returns once no write is under way, and no account is about to fall due.
  void hold_writes();
  void release_writes() { writing_ = true; }
  // Throws if any read so far has found money made or lost.
  void check_reads() const;
  // Compares each target with the server's own result. Throws if one differs.
  void check_rows(const Database& database) const;

  // Keeps a copy of each `delta` view by its feed. The second throws unless each copy then equals its target.
  void copy_views(const Database& database);
  void replay_feeds();

  int64_t entries() const { return entries_; }
  int64_t transactions() const { return transactions_; }
  int64_t reads() const { return reads_; }

 private:
  void keep_writing(const std::stop_token& stop, uint64_t seed);
  void keep_reading(const std::stop_token& stop);

  std::string uri_;
  std::atomic<bool> writing_ = true;
  std::mutex write_under_way_;
  std::atomic<int64_t> transactions_ = 0;
  std::atomic<int64_t> reads_ = 0;
  std::atomic<int64_t> imbalance_ = 0;
  std::vector<FeedReplica> replicas_;
  int64_t entries_ = 0;
  std::jthread writer_;
  std::jthread reader_;
};

}  // namespace viewtide::harness

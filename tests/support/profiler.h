#pragma once

#include <memory>

#include "harness/database.h"
#include "harness/server.h"

namespace viewtide::test {

// What the server's profiler saw viewtide do.
struct Work {
  int64_t source_reads = 0;  // documents or index keys examined in `src`
  int64_t source_queries = 0;
  int64_t input_reads = 0;    // the same in every collection that the view reads
  int64_t scans = 0;          // queries that evaluate other documents than a list of _ids
  int64_t target_writes = 0;  // rows of `v` inserted, changed or deleted
  int64_t streams_opened = 0;
  int64_t rows_evaluated = 0;  // results for rows that were sent from local state
  int64_t own_inserts = 0;     // into collections of its own
};

// Profiles one database for as long as it lives: on its server, or behind a router on each shard.
class Profiler {
 public:
  Profiler(harness::Cluster& cluster, const std::string& database);
  ~Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  // Since the last call.
  Work take_work();

 private:
  struct Log {
    harness::Database database;
    int64_t taken = 0;
  };

  std::vector<std::unique_ptr<mongo::Client>> shards_;
  std::vector<Log> logs_;
};

}  // namespace viewtide::test

#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "control/record.h"
#include "service/job_pool.h"
#include "service/status_cache.h"

namespace viewtide::service {

// The requests that are waiting for a view to cover their writes. All that wait for one view share its
// queries, and a few threads of this object's own send those. So a server that hangs keeps no request past
// its time-out. Thread-safe.
class Waiters {
 public:
  static constexpr size_t kMost = 128;

  explicit Waiters(const StatusCache& statuses) : statuses_(statuses) {}

  struct Answer {
    enum class Kind { covered, timed_out, turned_away };
    Kind kind = Kind::timed_out;
    std::optional<control::Record> record;  // if covered
    std::string held_up_by;                 // the view itself, or one that it reads
    std::string error;                      // of the last query, if that has failed
  };
  Answer wait(const std::string& view, Duration timeout);

  // Turns away those that wait, and any that come.
  void close();

 private:
  class Round;
  class Line;

  const StatusCache& statuses_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, std::shared_ptr<Line>> lines_;
  size_t waiting_ = 0;
  bool is_closed_ = false;
  JobPool pool_;
};

}  // namespace viewtide::service

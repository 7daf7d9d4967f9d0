#pragma once

#include <set>
#include <span>

#include "service/view_runner.h"

namespace viewtide::service {

// Moves the checkpoints of idle views on together: one request for each database, in place of a refresh for
// each view.
class IdleAdvancer {
 public:
  // Both must outlive this object.
  IdleAdvancer(config::Connections& connections, detect::SharedStreams& streams)
      : connections_(connections), streams_(streams) {}

  // What it remembers of one database.
  struct Database {
    Stopwatch since_advance;
    std::vector<control::Writer> writers;  // of what its views read, as last surveyed
    Stopwatch since_writers;
  };

  // An advance that is about to be made.
  struct Pending {
    std::vector<ViewRunner*> runners;
    std::vector<control::Writer> writers;
  };
  // Fixes the point to advance to. `runners` have their records in one database, and are in the
  // configuration's order. `period` is how often this is called for it.
  Pending prepare(std::span<const std::shared_ptr<ViewRunner>> runners, Database& known, Duration period);
  // Only after a survey of the database, which shows what no stream does, such as an edited MongoDB view. A
  // view that cannot be advanced is refreshed instead.
  void advance(const std::string& database, Pending pending);

 private:
  // Every write to the inputs that was acknowledged before `as_of` is in the oplog at `time` or before.
  struct Mark {
    Date as_of;
    bson::Timestamp time;
    mongo::Topology topology{};
    std::set<mongo::Namespace> inputs;  // only a sharded cluster has an oplog for each
    Stopwatch age;
  };

  void fix_mark(const std::set<mongo::Namespace>& inputs, Duration oldest);
  bool has_told_of(const Mark& mark, const std::set<mongo::Namespace>& inputs);
  void advance_to(const Mark& mark, const std::string& database, std::span<ViewRunner* const> runners,
                  std::vector<control::Writer> writers);

  config::Connections& connections_;
  detect::SharedStreams& streams_;
  std::optional<Mark> mark_;
};

}  // namespace viewtide::service

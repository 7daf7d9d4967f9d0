#pragma once

#include <optional>
#include <utility>

#include "base/test_clock.h"
#include "mongo/client.h"
#include "mongo/cursor.h"
#include "plan/plan.h"

namespace viewtide::detect {

// A position in the oplog that is not before any acknowledged write to the collection.
bson::Timestamp time_of_latest_write(mongo::Client& client, const mongo::Namespace& collection);

// The moment at which a refresh reads its source: the end of its slice. It is not before any write that was
// acknowledged when it was fixed.
class ReadPoint {
 public:
  // Fixes the point. `client` and `catalog` must outlive this object.
  ReadPoint(mongo::Client& client, const plan::Catalog& catalog, const plan::Plan& plan);

  // The same point, for reading through another client.
  ReadPoint(mongo::Client& client, const ReadPoint& other)
      : client_(client),
        catalog_(other.catalog_),
        has_time_(other.has_time_),
        snapshots_(other.snapshots_),
        as_of_(other.as_of_),
        instant_(other.instant_),
        time_(other.time_) {}

  // By the source's clock.
  Date as_of() const { return as_of_; }
  // What $$NOW stands for: `as_of`, unless it has been set.
  Date instant() const { return instant_.value_or(as_of_); }
  void set_instant(Date instant) { instant_ = instant; }
  // The position in the oplog. Unset on a standalone server, and for inputs that are not followed.
  std::optional<bson::Timestamp> time() const { return time_; }

  // Fixes a later point, for when the snapshot has expired.
  void advance();
  // Goes back to an earlier point, whose snapshot the server may still have.
  void go_back_to(bson::Timestamp time, Date as_of) {
    time_ = time;
    as_of_ = as_of;
  }
  bool reads_snapshots() const { return snapshots_ && time_; }
  // How often it has advanced.
  int generation() const { return generation_; }
  // From now on, reads see at least this point, and may see more. For a query that outlasts any snapshot.
  // Returns whether that is a change.
  bool stop_using_snapshots() { return std::exchange(snapshots_, false); }

  // Runs `read`, and when its snapshot or cursor has expired advances the point and runs it again.
  template <typename Read>
  auto despite_expiry(const Read& read) {
    constexpr int kMostExpiries = 5;
    for (int expiries = 0;; ++expiries) {
      try {
        return read();
      } catch (const mongo::Error& error) {
        if (error.fault() != mongo::Fault::read_expired || expiries == kMostExpiries) throw;
        advance();
      }
    }
  }

  // These read at the point.
  mongo::Cursor open(const std::string& database, bson::Value command);
  mongo::Cursor aggregate(const mongo::Namespace& input, bson::Value pipeline, bson::Value options = {}) {
    return open(input.database, mongo::aggregate_command(input, pipeline, options));
  }
  // For a command that is sent some other way. Missing where the point has no time.
  bson::Owned read_concern() const;

 private:
  void fix_time();
  mongo::Member member_with_point(bson::Timestamp time);

  mongo::Client& client_;
  const plan::Catalog& catalog_;
  bool has_time_;
  bool snapshots_;
  int generation_ = 0;
  Date as_of_;
  std::optional<Date> instant_ = test_instant();
  std::optional<bson::Timestamp> time_;
  std::optional<mongo::Member> member_;
};

}  // namespace viewtide::detect

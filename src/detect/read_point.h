#pragma once

#include <optional>

#include "mongo/client.h"
#include "mongo/cursor.h"
#include "plan/plan.h"

namespace viewtide::detect {

// The moment at which a refresh reads its source: the end of its slice. It is not before any write that was
// acknowledged when it was fixed.
class ReadPoint {
 public:
  // Fixes the point. `client` and `catalog` must outlive this object.
  ReadPoint(mongo::Client& client, const plan::Catalog& catalog, const plan::Plan& plan);

  // By the source's clock.
  Date as_of() const { return as_of_; }
  // The position in the oplog. Unset where the inputs have none that a stream could follow.
  std::optional<bson::Timestamp> time() const { return time_; }

  // Fixes a later point, for when the snapshot has expired.
  void advance();
  // From now on, reads see at least this point, and may see more. For a query that outlasts any snapshot.
  void stop_using_snapshots() { snapshots_ = false; }

  // Opens a cursor that reads at this point.
  mongo::Cursor open(const std::string& database, bson::Value command);

 private:
  void fix_time();
  mongo::Member member_with_point(bson::Timestamp time);

  mongo::Client& client_;
  const plan::Catalog& catalog_;
  bool watchable_;
  bool snapshots_;
  Date as_of_;
  std::optional<bson::Timestamp> time_;
  std::optional<mongo::Member> member_;
};

}  // namespace viewtide::detect

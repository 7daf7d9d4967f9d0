#pragma once

#include <map>
#include <stop_token>

#include "detect/stream_events.h"
#include "mongo/client.h"

namespace viewtide::detect {

// A document of a target in which someone else may have changed what the view owns, or its key.
struct Overwrite {
  bson::Owned id;
  bool may_have_lost_key = false;  // it was deleted or replaced, or its key was updated
};

// Follows the target of a view that owns fields, by a change stream. A position is { time }.
//
// The view's own writes are left out. It knows them by their transactions, each of which also updates its
// record. That is safe because they come from a read of the document after the last position, so a write of
// someone else's that they did not see has an event of its own.
class TargetTracker {
 public:
  // Lets the events come from elsewhere where they can, and from `own` otherwise.
  using Share = std::function<std::unique_ptr<Tracker>(const Following&, std::unique_ptr<Tracker> own)>;

  struct Record {
    mongo::Namespace collection;
    std::string view;
  };

  // `end` must have been fixed before the view reads any of the target. `share` may be empty.
  TargetTracker(mongo::Client& client, mongo::Topology topology, const plan::Footprint& view,
                const Record& record, bson::Timestamp end, std::stop_token stop = {},
                const Share& share = {});
  TargetTracker(const TargetTracker&) = delete;
  TargetTracker& operator=(const TargetTracker&) = delete;

  bson::Owned position() const { return stream_->position(); }

  // Nothing if they cannot be listed in good time, or are too many, so that every document has to be
  // compared.
  std::optional<std::vector<Overwrite>> overwrites_since(bson::Value position);

 private:
  void take(bson::Value event);

  mongo::Client& client_;
  mongo::Namespace target_;
  std::string records_;
  plan::Paths key_;
  std::unique_ptr<Tracker> stream_;
  // By transaction, with one more for writes outside any. The view's own are emptied as they become known.
  std::map<std::string, std::vector<Overwrite>> held_;
  std::set<std::string> own_;
  size_t held_bytes_ = 0;
};

}  // namespace viewtide::detect

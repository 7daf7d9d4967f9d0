#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "detect/tracker.h"
#include "mongo/client.h"
#include "plan/plan.h"

namespace viewtide::detect {

// Which updates of one collection matter, by the paths that they name.
struct UpdateFilter {
  plan::Paths touching{plan::kWhole};
  plan::Paths outside;
  // Top-level fields that do not matter. "a.b" is not among them with "a", since it may be one field's name.
  plan::Paths other_than;
  bool any_removal = false;

  bool takes(bson::Value event) const;
  bool operator==(const UpdateFilter&) const = default;
};

// What a reader wants of a change stream.
struct StreamFilter {
  std::string database;
  // Only a widened filter has any. Its stream is the whole cluster's, with these collections in each
  // database.
  std::set<std::string> other_databases;
  std::set<std::string> collections;
  // Of each change but an insert: the top-level fields of its pre-image, or all of them if this is empty.
  std::optional<std::set<std::string>> pre_image;
  // By collection. Every update of one that has no entry matters.
  std::map<std::string, UpdateFilter, std::less<>> updates;
  bool names_paths = false;  // each event lists those that it has updated
  // A view's transactions show as updates of its record. If set, each event names its transaction.
  std::string records;
  std::string view;

  // Of the plan's inputs that have no watermark. It may have no collection.
  static StreamFilter of(const plan::Catalog& catalog, const plan::Plan& plan);
  void widen(const StreamFilter& other);
  bool covers(const StreamFilter& other) const;
  bool operator==(const StreamFilter&) const = default;

  // Opens a stream of keys only. `start` holds the option of $changeStream that says where.
  bson::Owned command(bson::Value start, int64_t batch_size) const;
  std::string database_of_command() const { return other_databases.empty() ? database : "admin"; }
  // Whether an event of a wider stream is one that this would have.
  bool takes(bson::Value event) const;
};

// A stream, and what its reader makes of each event.
struct Following {
  StreamFilter filter;
  std::function<void(bson::Value event, std::vector<Change>& changes)> take;

  // The catalog and the plan must outlive it. It throws Discontinuity for an event that is not about one
  // document, or lacks a pre-image that the plan needs.
  static Following of_inputs(const plan::Catalog& catalog, const plan::Plan& plan);
};

[[noreturn]] void throw_replaced(bson::Value event);

// The stream has given every event from before this time, and may have given some of this time.
bson::Timestamp time_of_token(bson::Value resume_token);

// An idle oplog moves only every ten seconds. This makes the server write a no-op to it, and behind a router
// to that of each shard. It needs only `read`.
void push_oplog(mongo::Client& client, mongo::Topology topology, const StreamFilter& filter);
[[noreturn]] void throw_stream_timed_out();

}  // namespace viewtide::detect

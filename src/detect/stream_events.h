#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "detect/tracker.h"
#include "mongo/client.h"
#include "plan/plan.h"

namespace viewtide::detect {

// What a reader wants of one database's change stream.
struct StreamFilter {
  std::string database;
  std::set<std::string> collections;
  // Of each change but an insert: the top-level fields of its pre-image, or all of them if this is empty.
  std::optional<std::set<std::string>> pre_image;

  // Of the plan's inputs that have no watermark. It may have no collection.
  static StreamFilter of(const plan::Catalog& catalog, const plan::Plan& plan);
  void widen(const StreamFilter& other);
  bool covers(const StreamFilter& other) const;
  bool operator==(const StreamFilter&) const = default;

  // Opens a stream of keys only. `start` holds the option of $changeStream that says where.
  bson::Owned command(bson::Value start, int64_t batch_size) const;
  // Whether an event of a wider stream is one that this would have.
  bool takes(bson::Value event) const;
};

// Throws Discontinuity for an event that is not about one document, or lacks a pre-image that the plan needs.
Change change_in(bson::Value event, const plan::Catalog& catalog, const plan::Plan& plan);

// The stream has given every event from before this time, and may have given some of this time.
bson::Timestamp time_of_token(bson::Value resume_token);

// An idle oplog moves only every ten seconds. A linearizable read writes a no-op to it, and needs only
// `read`.
void push_oplog(mongo::Client& client, const StreamFilter& filter);
[[noreturn]] void throw_stream_timed_out();

}  // namespace viewtide::detect

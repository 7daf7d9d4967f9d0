#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/error.h"
#include "base/time.h"
#include "bson/value.h"

namespace viewtide::detect {

// The changes since a position cannot be listed. Only a rescan gets past this.
class Discontinuity : public Error {
 public:
  using Error::Error;
};

// Listing a slice has taken longer than it was worth.
class Overdue : public Error {
 public:
  using Error::Error;
};

// From one position to a later one.
struct Slice {
  // How long it is worth reading the oplog for, if there is a limit.
  using Worth = std::function<std::optional<Duration>()>;

  bson::Value after;
  bson::Value through;
  Worth worth;  // a feed asks once it has been slow for a while, and past the limit throws Overdue
};

struct Change {
  bson::Owned id;
  bson::Owned before;  // what is known of the document before the change, if that was asked for
  size_t input = 0;    // its collection, among the catalog's
};

// The most changes that a feed lists at a time, and the most documents that one query names.
constexpr size_t kMostChanges = 20'000;

// The documents that may have changed in one slice. A document may come more than once, or come though it has
// not changed.
class Feed {
 public:
  virtual ~Feed() = default;

  // Empty only once the whole slice has been listed.
  virtual std::vector<Change> next() = 0;
};

// One way of finding out what has changed in a view's inputs. Positions are documents that only it
// interprets.
class Tracker {
 public:
  virtual ~Tracker() = default;

  // Where the read point stands now.
  virtual bson::Owned position() = 0;
  // This and the feed throw Discontinuity.
  virtual std::unique_ptr<Feed> changes(const Slice& slice) = 0;
};

}  // namespace viewtide::detect

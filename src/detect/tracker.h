#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/error.h"
#include "base/time.h"
#include "bson/value.h"

namespace viewtide::detect {

// The changes since a position cannot be listed, or not in good time. Only a rescan gets past this.
class Discontinuity : public Error {
 public:
  enum class Kind {
    history,   // the server no longer has them, or cannot report them
    replaced,  // a collection was dropped or renamed
    backlog,   // listing or applying them would take too long
  };

  Discontinuity(Kind kind, const std::string& message) : Error(message), kind_(kind) {}
  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

// From one position to a later one.
struct Slice {
  // How long it is worth reading the oplog for, if there is a limit.
  using TimeLimit = std::function<std::optional<Duration>()>;

  bson::Value after;
  bson::Value through;
  TimeLimit worth;  // a cursor asks once it has been slow for a while, and gives up past the limit
};

struct Change {
  bson::Owned id;
  bson::Owned before;     // what is known of the document before the change, if that was asked for
  size_t input = 0;       // its collection, among the catalog's
  bool repeated = false;  // earlier slices have listed it too, as those within a lookback
};

// The most changes that a cursor lists at a time, and the most documents that one query names.
constexpr size_t kMostChanges = 20'000;

// The documents that may have changed in one slice. A document may come more than once, or come though it has
// not changed.
class ChangeCursor {
 public:
  virtual ~ChangeCursor() = default;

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
  // This and the cursor throw Discontinuity.
  virtual std::unique_ptr<ChangeCursor> changes(const Slice& slice) = 0;
};

}  // namespace viewtide::detect

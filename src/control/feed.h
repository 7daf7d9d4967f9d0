#pragma once

#include <functional>
#include <span>

#include "control/fence.h"

// A view's feed: a collection with an entry for each change of a row. docs/feed.md has its format, which
// applications rely on.
namespace viewtide::control {

struct FeedEntry {
  // Ids leave gaps, so each entry names the one before it.
  int64_t id = 0;
  int64_t previous = 0;
  bson::Owned key;
  bson::Owned before;  // null where there is no row
  bson::Owned after;
  Date as_of;

  std::string_view op() const;
};

// An id is the time in microseconds, or else one more than the last. So a feed that is begun again, or put
// back from a backup, gives no id twice.
int64_t next_feed_id(int64_t last, Date now);

mongo::Namespace feed_collection(const RecordId& id);

// Creates the collection if need be, and has the server delete its entries at that age.
void keep_feed_for(mongo::Client& client, const RecordId& id, Duration age);

// For the transaction that changes the rows.
void add_to_feed(const RecordId& id, std::span<const FeedEntry> entries, const Send& send);

void drop_feed(mongo::Client& client, const RecordId& id);

// Gives each entry once, in order, and only when no election can undo it.
class FeedReader {
 public:
  // For `after`: the feed's first entry must still be there.
  static constexpr int64_t kStart = 0;

  // With no `after`, it starts from the oldest entry that is left.
  FeedReader(RecordId id, std::optional<int64_t> after) : id_(std::move(id)), position_(after) {}

  // Visits the entries that are new since the last call. Throws Error rather than skip one. After any other
  // failure it can be called again.
  void read(mongo::Client& client, const std::function<void(const FeedEntry&)>& visit);

 private:
  void read_entries(mongo::Client& client, const std::function<void(const FeedEntry&)>& visit);
  std::optional<FeedState> read_state(mongo::Client& client, std::string_view read_concern) const;
  bson::Owned rows_of(mongo::Client& client, bson::Value stored) const;
  [[noreturn]] void fail_at_gap(mongo::Client& client) const;

  RecordId id_;
  std::optional<int64_t> position_;  // the id that the next entry must name as its `previous`
};

}  // namespace viewtide::control

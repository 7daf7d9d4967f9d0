#include "control/feed.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>

#include "bson/builder.h"
#include "mongo/catalog.h"
#include "mongo/cursor.h"

namespace viewtide::control {
namespace {

using bson::array;
using bson::doc;

// Rows that are larger or deeper than this are stored in parts. An entry's change event has to fit in 16 MB
// too.
constexpr size_t kBytesPerPart = size_t{4} << 20U;
constexpr int kMostInlineNesting = 150;

constexpr std::string_view kExpiryIndex = "expiry";

Date time_of_feed_id(int64_t id) { return Date(Duration(id / 1000)); }

// It is no number, so a query for the entries after an id passes over it.
bson::Owned part_id(int64_t entry, int64_t part) { return doc({{"entry", entry}, {"part", part}}); }

// The parts come last, so that the server deletes no part before its entry.
void store_entry(const FeedEntry& entry, const std::function<void(const bson::Owned&)>& store) {
  const Date at = time_of_feed_id(entry.id);
  const bson::Owned head = doc({{"_id", entry.id},
                                {"previous", entry.previous},
                                {"op", entry.op()},
                                {"as_of", entry.as_of},
                                {"at", at}});
  const bson::Owned rows = doc({{"key", entry.key}, {"before", entry.before}, {"after", entry.after}});
  const std::string_view bytes = rows.bytes();
  if (bytes.size() <= kBytesPerPart && bson::nesting_of(rows) <= kMostInlineNesting) {
    return store(bson::joined(head, rows));
  }

  const auto parts = static_cast<int32_t>((bytes.size() + kBytesPerPart - 1) / kBytesPerPart);
  store(bson::with(head, "parts", parts));
  for (int32_t part = 0; part < parts; ++part) {
    store(doc({{"_id", part_id(entry.id, part)},
               {"at", at},
               {"data", bson::binary(bytes.substr(part * kBytesPerPart, kBytesPerPart))}}));
  }
}

}  // namespace

std::string_view FeedEntry::op() const {
  if (before.is_nullish()) return "insert";
  return after.is_nullish() ? "delete" : "update";
}

int64_t next_feed_id(int64_t last, Date now) {
  return std::max(last + 1, std::chrono::microseconds(now.time_since_epoch()).count());
}

// A view's name may have a $, which a collection's may not.
mongo::Namespace feed_collection(const RecordId& id) {
  return id.collection("feed." + absl::StrReplaceAll(id.view, {{"%", "%25"}, {"$", "%24"}}));
}

// The role `readWrite` does not allow collMod, so another age takes a new index.
void keep_feed_for(mongo::Client& client, const RecordId& id, Duration age) {
  const mongo::Namespace feed = feed_collection(id);
  const int64_t seconds = std::chrono::ceil<std::chrono::seconds>(age).count();
  for (const bson::Owned& index : mongo::list_indexes(client, mongo::describe_collection(client, feed))) {
    if (index["name"].as_string() != kExpiryIndex) continue;
    if (index["expireAfterSeconds"].as_int64() == seconds) return;
    client.run_durably(feed.database, doc({{"dropIndexes", feed.collection}, {"index", kExpiryIndex}}));
  }
  const bson::Owned index =
      doc({{"key", doc("at", 1)}, {"name", kExpiryIndex}, {"expireAfterSeconds", seconds}});
  client.run_durably(feed.database, doc({{"createIndexes", feed.collection}, {"indexes", array({index})}}));
}

void add_to_feed(const RecordId& id, std::span<const FeedEntry> entries, const Send& send) {
  bson::ArrayBuilder documents;
  const auto flush = [&] {
    send(doc({{"insert", feed_collection(id).collection}, {"documents", documents.finish()}}));
  };
  for (const FeedEntry& entry : entries) {
    store_entry(entry, [&](const bson::Owned& document) {
      if (documents.add(document).bytes() >= kBytesPerPart) flush();
    });
  }
  if (documents.count() > 0) flush();
}

void drop_feed(mongo::Client& client, const RecordId& id) {
  const mongo::Namespace feed = feed_collection(id);
  if (mongo::describe_collection(client, feed).exists()) {
    client.run_durably(feed.database, doc("drop", feed.collection));
  }
}

// The record is read first, so every entry that it counts is among those that are read next, or has expired.
void FeedReader::read(mongo::Client& client, const std::function<void(const FeedEntry&)>& visit) {
  std::optional<FeedState> state = read_state(client, "majority");
  if (position_ == kStart && !state) return;
  if (position_ == kStart) position_ = state.value().origin;
  // A new primary may not know yet that a majority has the entry which was read last.
  if (position_ && (!state || position_ > state->last)) state = read_state(client, "linearizable");
  if (position_ && (!state || position_ > state->last)) fail_at_gap(client);
  if (!state) return;  // it has yet to begin

  if (position_ != state->last) read_entries(client, visit);
  if (!position_ && state->has_ended) return;  // or to begin again
  if (!position_) position_ = state->last;
  if (position_ < state->last || (position_ == state->last && state->has_ended)) fail_at_gap(client);
}

void FeedReader::read_entries(mongo::Client& client, const std::function<void(const FeedEntry&)>& visit) {
  const bson::Owned query = doc({{"find", feed_collection(id_).collection},
                                 {"filter", doc("_id", doc("$gt", position_.value_or(kStart)))},
                                 {"sort", doc("_id", 1)},
                                 {"readConcern", doc("level", "majority")}});
  mongo::Cursor(client, id_.database, query).for_each([&](bson::Value stored) {
    const int64_t previous = stored["previous"].as_int64();
    const bson::Owned rows = rows_of(client, stored);
    if (position_ && (position_ != previous || !rows.present())) fail_at_gap(client);
    if (!rows.present()) return;  // the oldest entry is expiring

    const int64_t id = stored["_id"].as_int64();
    visit({id, previous, rows["key"], rows["before"], rows["after"], stored["as_of"].as_date()});
    position_ = id;
  });
}

std::optional<FeedState> FeedReader::read_state(mongo::Client& client, std::string_view read_concern) const {
  const bson::Owned options = doc({{"projection", doc("feed", 1)},
                                   {"readConcern", doc("level", read_concern)},
                                   {"maxTimeMS", client.majority_timeout().count()}});
  return FeedState::from_bson(
      mongo::find_one(client, id_.collection("views"), doc("_id", id_.view), options)["feed"]);
}

// Missing if one of its parts has expired.
bson::Owned FeedReader::rows_of(mongo::Client& client, bson::Value stored) const {
  if (!stored["parts"].present()) return stored;
  std::string bytes;
  for (int64_t part = 0; part < stored["parts"].as_int64(); ++part) {
    const bson::Owned found =
        mongo::find_one(client, feed_collection(id_), doc("_id", part_id(stored["_id"].as_int64(), part)),
                        doc("readConcern", doc("level", "majority")));
    if (!found.present()) return {};
    bytes += found["data"].as_binary();
  }
  return {bson::Type::document, std::move(bytes)};
}

void FeedReader::fail_at_gap(mongo::Client& client) const {
  const int64_t position = position_.value();
  const std::optional<FeedState> state = read_state(client, "majority");
  if (!state || state->has_ended) {
    throw Error(fmt::format(
        "the feed has no entry after {}, because it has ended or the view is being built anew. Once the view "
        "has been refreshed with a `feed`, copy it again, and go on from the `last_feed_id` of `viewtide "
        "status`",
        position));
  }
  std::string_view cause = "have expired, or that id is not of this feed";
  if (position < state->start) cause = "are missing, because the feed has been begun again since";
  if (position > state->last) cause = "are not known, because the feed does not reach that far";
  throw Error(
      fmt::format("the entries after {} {}. To catch up, copy the view again, and then go on with --after {}",
                  position, cause, position < state->start ? state->start : state->last));
}

}  // namespace viewtide::control

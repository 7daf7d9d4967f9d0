#include "harness/feed_replica.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "bson/builder.h"
#include "bson/ordered_key.h"
#include "bson/print.h"
#include "mongo/cursor.h"

namespace viewtide::harness {

using bson::doc;

FeedReplica::FeedReplica(Database database, Shape shape)
    : database_(std::move(database)),
      shape_(std::move(shape)),
      position_(mongo::find_one(database_.client(), {database_.name(), "_viewtide.views"},
                                doc("_id", shape_.view))["feed"]["last"]
                    .as_int64()) {
  if (position_ == 0) throw Error(shape_.view + " has no feed");
}

std::vector<bson::Owned> FeedReplica::replay() {
  const bson::Owned newer =
      doc({{"find", feed_}, {"filter", doc("_id", doc("$gt", position_))}, {"sort", doc("_id", 1)}});
  std::vector<bson::Owned> entries = mongo::Cursor(database_.client(), database_.name(), newer).all();
  for (bson::Owned& entry : entries) apply(entry = with_its_parts(entry));

  if (const Rows target = read_target(); target != rows_) {
    const auto text = [](const Rows& rows) {
      bson::ArrayBuilder all;
      for (const auto& [key, row] : rows) all.add(row);
      return shortened(bson::to_text(all.finish()), 3000);
    };
    throw Error(fmt::format("the feed of {} gives {}\nbut the target has {}", shape_.view, text(rows_),
                            text(target)));
  }
  return entries;
}

FeedReplica::Rows FeedReplica::read_target() const {
  Rows rows;
  for (const bson::Owned& document : database_.find(shape_.target)) {
    if (bson::Owned row = row_of(document); row.present()) {
      rows[bson::ordered_key(key_of(document))] = std::move(row);
    }
  }
  return rows;
}

bson::Owned FeedReplica::with_its_parts(const bson::Owned& entry) const {
  std::string bytes;
  for (int32_t part = 0; part < entry["parts"].as_int64(); ++part) {
    const bson::Owned stored = mongo::find_one(database_.client(), {database_.name(), feed_},
                                               doc("_id", doc({{"entry", entry["_id"]}, {"part", part}})));
    bytes += stored["data"].bytes().substr(5);
  }
  return bytes.empty() ? entry : bson::joined(entry, {bson::Type::document, bytes});
}

bson::Owned FeedReplica::key_of(bson::Value document) const {
  bson::DocumentBuilder key;
  for (const std::string& path : shape_.key) {
    key.add(path, document.at_path(path).is_nullish() ? bson::kNull : document.at_path(path));
  }
  return key.finish();
}

// Missing where there is none.
bson::Owned FeedReplica::row_of(bson::Value document) const {
  if (document.is_nullish()) return {};
  if (shape_.owned.empty()) return document;
  bson::DocumentBuilder fields;
  for (const std::string& path : shape_.owned) fields.add(path, document.at_path(path));
  bson::Owned row = fields.finish();
  return row.empty() ? bson::Owned() : row;
}

void FeedReplica::apply(bson::Value entry) {
  const auto require = [&](bool holds, std::string_view what) {
    if (holds) return;
    throw Error(fmt::format("in the feed of {}, after {}, an entry {}: {}", shape_.view, position_, what,
                            shortened(bson::to_text(entry), 2000)));
  };
  const bson::Value before = entry["before"];
  const bson::Value after = entry["after"];
  const std::string key = bson::ordered_key(entry["key"]);
  const std::string_view op = entry["op"].as_string();

  require(entry["previous"].as_int64() == position_, "follows a gap");
  require(before != after, "changes nothing");
  require(before.is(bson::Type::null) == (op == "insert") && after.is(bson::Type::null) == (op == "delete"),
          "has the wrong op");
  require(bson::ordered_key(key_of(op == "delete" ? before : after)) == key, "has the wrong key");
  require(row_of(before) == rows_[key], "has the wrong row before");

  rows_[key] = row_of(after);
  if (op == "delete") rows_.erase(key);
  position_ = entry["_id"].as_int64();
}

}  // namespace viewtide::harness

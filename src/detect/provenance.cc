#include "detect/provenance.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "bson/builder.h"
#include "detect/stream_events.h"
#include "mongo/cursor.h"
#include "mongo/error.h"

namespace viewtide::detect {
namespace {

using bson::doc;

// Nothing unless a change stream shows in good time whether it was dropped or made.
std::optional<bool> ask_stream_if_remade(mongo::Client& client, const mongo::Namespace& collection,
                                         bson::Timestamp after, bson::Timestamp through) try {
  const bson::Owned events = bson::array(
      {doc("$changeStream", doc({{"startAtOperationTime", after.next()}, {"showExpandedEvents", true}})),
       doc("$match", doc("operationType", doc("$in", bson::array({"drop", "create"}))))});
  mongo::Cursor stream(client, collection.database,
                       mongo::aggregate_command(collection, events, doc("cursor", doc("batchSize", 0))));
  for (const Stopwatch watch; watch.elapsed() < client.majority_timeout();) {
    if (!stream.fetch(doc("maxTimeMS", 50)) || !stream.batch().empty()) return true;
    if (time_of_token(stream.resume_token()) >= through) return false;
  }
  return std::nullopt;
} catch (const mongo::Error& error) {
  using mongo::Fault;
  if (!one_of(error.fault(), std::array{Fault::denied, Fault::rejected, Fault::history_lost})) throw;
  return std::nullopt;
}

}  // namespace

Provenance Provenance::observe(mongo::Client& client, const mongo::Deployment& deployment,
                               std::span<const mongo::Collection> collections) {
  Provenance seen;
  seen.process_ = deployment.process;
  seen.member_ = deployment.member;
  seen.members_ = deployment.members;
  seen.seen_at_ = deployment.now;
  seen.time_ = seen.tables_time_ = deployment.time;
  for (const mongo::Collection& collection : collections) {
    if (collection.exists()) seen.collections_.push_back(collection.name);
    for (mongo::Table& table : mongo::find_tables(client, deployment, collection)) {
      seen.tables_.push_back({collection.name, std::move(table)});
    }
  }
  // Another member's names, taken for this one's, would look like proof of a restore.
  if (!seen.tables_.empty() && deployment.members.size() > 1 &&
      mongo::describe_deployment(client).process != deployment.process) {
    throw ConcurrentChange("another member has become the primary");
  }
  return seen;
}

Provenance Provenance::read_at(std::optional<bson::Timestamp> time) const {
  Provenance later = *this;
  later.time_ = time;
  return later;
}

std::optional<Provenance::Remade> Provenance::find_remade(mongo::Client& client,
                                                          const Provenance& earlier) const {
  for (const mongo::Namespace& collection : collections_) {
    const std::optional<bool> remade = is_remade(client, collection, earlier);
    if (remade != false) return Remade{collection, remade.has_value()};
  }
  return std::nullopt;
}

std::optional<bool> Provenance::is_remade(mongo::Client& client, const mongo::Namespace& collection,
                                          const Provenance& earlier) const {
  std::optional<bool> renamed;
  for (const Stored& then : earlier.tables_) {
    const auto now = std::ranges::find_if(tables_, [&](const Stored& stored) {
      return stored.collection == collection && stored.table.member == then.table.member;
    });
    if (then.collection == collection && now != tables_.end()) renamed = now->table.name != then.table.name;
  }
  if (renamed == false || std::ranges::count(earlier.tables_, collection, &Stored::collection) == 0) {
    return false;
  }
  if (renamed && process_ == earlier.process_) return true;
  // It had a table, and was dropped just as we asked. With no name on record, the next refresh could not
  // tell.
  if (std::ranges::count(tables_, collection, &Stored::collection) == 0) return std::nullopt;
  // Another member has other names anyway, and so may one that has recovered from a crash.
  const std::optional<bson::Timestamp> now = mongo::describe_deployment(client).time;
  if (!earlier.tables_time_ || !now) return std::nullopt;
  return ask_stream_if_remade(client, collection, *earlier.tables_time_, *now);
}

Provenance::History Provenance::history_since(mongo::Client& client, const Provenance& earlier) const {
  if (!earlier.process_.present() || !process_.present() || process_ == earlier.process_) {
    return History::same;
  }
  if (!earlier.time_ || !time_) return History::unknown;
  // An ObjectId drops the fraction of its second.
  const bool was_up = bson::time_of_object_id(process_) + std::chrono::seconds(1) <= earlier.seen_at_;
  // A copy that has been running beside the original may have an entry at the same time by chance.
  if (!member_.empty() && (member_ == earlier.member_ ? was_up : !one_of(earlier.member_, members_))) {
    return History::other;
  }
  if (const auto entry = mongo::find_in_oplog(client, doc("ts", *earlier.time_))) {
    if (entry->present()) return History::same;
    const auto oldest = mongo::find_in_oplog(client, doc());
    if (oldest && (*oldest)["ts"].as_timestamp() < *earlier.time_) return History::other;
  }
  // A primary that was already up has lived through it.
  return was_up ? History::same : History::unknown;
}

bson::Owned Provenance::to_bson() const {
  bson::ArrayBuilder tables;
  for (const auto& [collection, table] : tables_) {
    tables.add(doc({{"db", collection.database},
                    {"collection", collection.collection},
                    {"member", table.member},
                    {"name", table.name}}));
  }
  return doc({{"process", process_},
              {"member", member_},
              {"seenAt", seen_at_},
              {"time", time_ ? bson::Owned(*time_) : bson::Owned()},
              {"tables", tables.finish()},
              {"tablesTime", tables_time_ ? bson::Owned(*tables_time_) : bson::Owned()}});
}

Provenance Provenance::from_bson(bson::Value stored) {
  Provenance read;
  read.process_ = stored["process"];
  read.member_ = stored["member"].as_string();
  read.seen_at_ = stored["seenAt"].as_date();
  if (stored["time"].present()) read.time_ = stored["time"].as_timestamp();
  read.tables_time_ = stored["tablesTime"].present() ? stored["tablesTime"].as_timestamp() : read.time_;
  for (const bson::Field& table : stored["tables"]) {
    const auto text = [&](std::string_view field) { return std::string(table.value[field].as_string()); };
    read.tables_.push_back({{text("db"), text("collection")}, {text("member"), text("name")}});
  }
  return read;
}

}  // namespace viewtide::detect

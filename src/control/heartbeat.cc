#include "control/heartbeat.h"

#include <set>

#include "bson/builder.h"
#include "mongo/cursor.h"

namespace viewtide::control {

using bson::array;
using bson::doc;

bson::Owned from_now(Duration length) { return doc("$add", array({"$$NOW", length.count()})); }

Heartbeat::Heartbeat(mongo::Uri uri, Duration lease_length)
    : uri_(std::move(uri)),
      lease_length_(lease_length),
      thread_([this](const std::stop_token& stop) { keep_beating(stop); }) {}

std::shared_ptr<Heartbeat::Entry> Heartbeat::add(RecordId id, std::string token) {
  auto entry = std::make_shared<Entry>(std::move(id), std::move(token));
  const std::lock_guard lock(mutex_);
  entries_.push_back(entry);
  return entry;
}

// A short refresh ends before the first beat, and so never has to connect this client.
void Heartbeat::keep_beating(const std::stop_token& stop) {
  mongo::Client client(uri_, mongo::Calls::brief);
  for (Duration spent{};;) {
    std::map<std::string, Entries> by_database;
    {
      std::unique_lock lock(mutex_);
      if (stopping_.wait_for(lock, stop, lease_length_ / 3 - spent, [&] { return stop.stop_requested(); })) {
        return;
      }
      std::erase_if(entries_, std::mem_fn(&std::weak_ptr<Entry>::expired));
      for (const auto& known : entries_) {
        if (const auto entry = known.lock()) by_database[entry->id.database].push_back(entry);
      }
    }
    const Stopwatch watch;
    for (const auto& [database, entries] : by_database) {
      try {
        renew(client, database, entries);
      } catch (const Error&) {  // the next beat tries again; the fence covers a lease that ends meanwhile
        const bool is_hopeless = client.was_unreachable();
        client.reconnect();
        if (is_hopeless) break;
      }
    }
    spent = watch.elapsed();
  }
}

void Heartbeat::renew(mongo::Client& client, const std::string& database, const Entries& entries) const {
  bson::ArrayBuilder views;
  bson::ArrayBuilder tokens;
  for (const auto& entry : entries) {
    views.add(entry->id.view);
    tokens.add(entry->token);
  }
  const mongo::Namespace leases = RecordId{database}.collection("leases");
  // One that has been given up since this beat began must not come back.
  const bson::Owned ours = doc({{"_id", doc("$in", views.finish())},
                                {"token", doc("$in", tokens.finish())},
                                {"expiresAt", doc("$gt", Date())}});
  const bson::Owned update = doc(
      {{"q", ours}, {"u", array({doc("$set", doc("expiresAt", from_now(lease_length_)))})}, {"multi", true}});
  // One database that is locked must not cost the leases in all others.
  const Duration patience = std::max(lease_length_ / 6, Duration(500));
  const bson::Owned reply = client.run_unconfirmed(
      database,
      doc({{"update", leases.collection}, {"updates", array({update})}, {"maxTimeMS", patience.count()}}));
  if (reply["n"].as_int64() == std::ssize(entries)) return;

  std::set<std::string> kept;
  mongo::Cursor(client, database,
                doc({{"find", leases.collection}, {"filter", ours}, {"readConcern", doc("level", "local")}}))
      .for_each([&](bson::Value lease) { kept.emplace(lease["token"].as_string()); });
  for (const auto& entry : entries) {
    if (!kept.contains(entry->token)) entry->is_lost = true;
  }
}

}  // namespace viewtide::control

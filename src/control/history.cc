#include "control/history.h"

#include <fmt/core.h>

#include "base/log.h"
#include "bson/builder.h"
#include "mongo/cursor.h"

namespace viewtide::control {
namespace {

using bson::array;
using bson::doc;

bson::Owned slot(const RecordId& id, int64_t number) { return doc({{"view", id.view}, {"slot", number}}); }

bson::Owned all_slots(const RecordId& id) {
  return doc("_id", doc({{"$gte", slot(id, 0)}, {"$lt", slot(id, INT64_MAX)}}));
}

}  // namespace

void add_to_history(mongo::Client& client, const RecordId& id, int64_t epoch, bson::Value entry) {
  if (client.was_unreachable()) return;
  const bson::Owned change =
      doc({{"$set", doc({{"format", kRecordFormat}, {"epoch", epoch}, {"entry", entry}})},
           {"$currentDate", doc("at", true)}});
  const bson::Owned update =
      doc({{"q", doc("_id", slot(id, epoch % kHistoryLength))}, {"u", change}, {"upsert", true}});
  try {
    client.run_unconfirmed(
        id.database, doc({{"update", id.collection("history").collection}, {"updates", array({update})}}));
  } catch (const mongo::Error& error) {
    log::warn(fmt::format("{}: this refresh is missing from the history: {}", id.view, error.what()));
  }
}

std::vector<bson::Owned> read_history(mongo::Client& client, const RecordId& id, int64_t most) {
  const bson::Owned pipeline = array({doc("$match", all_slots(id)), doc("$sort", doc("epoch", -1)),
                                      doc("$limit", most), doc("$replaceWith", "$entry")});
  return mongo::Cursor(client, id.database, mongo::aggregate_command(id.collection("history"), pipeline))
      .all();
}

std::optional<int64_t> rows_written_since(mongo::Client& client, Date since) {
  const bson::Owned written = doc("$add", array({"$entry.rows_written", "$entry.rows_deleted"}));
  const bson::Owned sum = array({doc("$match", doc("at", doc("$gte", since))),
                                 doc("$group", doc({{"_id", nullptr}, {"rows", doc("$sum", written)}}))});

  int64_t rows = 0;
  for (const std::string& database : mongo::list_databases(client)) {
    const RecordId any{database};
    try {
      if (mongo::find_one(client, any.collection("views"), doc("state", "building")).present()) {
        return std::nullopt;
      }
      rows += mongo::Cursor(client, any.database, mongo::aggregate_command(any.collection("history"), sum))
                  .batch()
                  .first()["rows"]
                  .as_int64();
    } catch (const mongo::Error& error) {
      if (error.fault() != mongo::Fault::denied) throw;
    }
  }
  return rows;
}

void delete_history(mongo::Client& client, const RecordId& id) {
  const bson::Owned every = doc({{"q", all_slots(id)}, {"limit", 0}});
  client.run_durably(id.database,
                     doc({{"delete", id.collection("history").collection}, {"deletes", array({every})}}));
}

}  // namespace viewtide::control

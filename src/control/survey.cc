#include "control/survey.h"

#include "bson/builder.h"
#include "mongo/cursor.h"

namespace viewtide::control {

using bson::array;
using bson::doc;

Survey survey(mongo::Client& client, const std::string& database, const std::vector<std::string>& views,
              const std::vector<std::string>& read) {
  const RecordId any{database};
  const bson::Owned ours = doc("_id", doc("$in", bson::array_of(views)));
  const auto as = [&](std::string_view kind, bson::Value query) {
    return array({doc("$match", query),
                  doc("$replaceWith", doc({{"view", "$_id"}, {kind, "$$ROOT"}, {"now", "$$NOW"}}))});
  };
  const auto also = [&](std::string_view kind, bson::Value stages) {
    return doc("$unionWith", doc({{"coll", any.collection(kind).collection}, {"pipeline", stages}}));
  };
  const bson::Owned pipeline = bson::concatenated(
      as("lease", ours), array({also("views", as("record", ours)), also("orders", as("requests", ours)),
                                also("views", as("writer", claims_on(read)))}));
  const bson::Owned options =
      doc({{"readConcern", doc("level", "local")}, {"cursor", doc("batchSize", INT32_MAX)}});

  Survey found;
  for (const std::string& view : views) found.views[view];
  mongo::Cursor(client, database, mongo::aggregate_command(any.collection("leases"), pipeline, options))
      .for_each([&](bson::Value entry) {
        if (entry["writer"].present()) {
          return found.writers.push_back(Writer::from_bson(database, entry["writer"]));
        }
        Surveyed& view = found.views[std::string(entry["view"].as_string())];
        view.now = entry["now"].as_date();
        if (entry["lease"].present()) view.lease = Holding::from_bson(entry["lease"], view.now);
        if (entry["requests"].present()) view.requests = ServiceRequests::from_bson(entry["requests"]);
        if (!entry["record"].present()) return;
        view.is_unreadable = !Record::is_readable(entry["record"]);
        if (!view.is_unreadable) view.record = Record::from_bson(database, entry["record"]);
      });
  return found;
}

}  // namespace viewtide::control

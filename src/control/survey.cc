#include "control/survey.h"

#include "bson/builder.h"
#include "mongo/cursor.h"

namespace viewtide::control {

using bson::array;
using bson::doc;

std::map<std::string, Surveyed> survey(mongo::Client& client, const std::string& database,
                                       const std::vector<std::string>& views) {
  const RecordId any{database};
  const bson::Owned ours = doc("$match", doc("_id", doc("$in", bson::array_of(views))));
  const auto stages_for = [&](std::string_view kind) {
    return array({ours, doc("$replaceWith", doc({{"view", "$_id"}, {kind, "$$ROOT"}, {"now", "$$NOW"}}))});
  };
  bson::ArrayBuilder pipeline;
  pipeline.add_all(stages_for("leases"));
  for (const std::string_view kind : {"views", "orders"}) {
    pipeline.add(
        doc("$unionWith", doc({{"coll", any.collection(kind).collection}, {"pipeline", stages_for(kind)}})));
  }
  const bson::Owned options =
      doc({{"readConcern", doc("level", "local")}, {"cursor", doc("batchSize", 3 * std::ssize(views) + 1)}});

  std::map<std::string, Surveyed> found;
  for (const std::string& view : views) found[view];
  mongo::Cursor(client, database,
                mongo::aggregate_command(any.collection("leases"), pipeline.finish(), options))
      .for_each([&](bson::Value entry) {
        Surveyed& view = found[std::string(entry["view"].as_string())];
        view.now = entry["now"].as_date();
        if (entry["leases"].present()) view.lease = Holding::from_bson(entry["leases"], view.now);
        if (entry["orders"].present()) view.requests = ServiceRequests::from_bson(entry["orders"]);
        if (!entry["views"].present()) return;
        view.is_unreadable = !Record::is_readable(entry["views"]);
        if (!view.is_unreadable) view.record = Record::from_bson(database, entry["views"]);
      });
  return found;
}

}  // namespace viewtide::control

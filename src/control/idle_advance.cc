#include "control/idle_advance.h"

#include "bson/builder.h"

namespace viewtide::control {

using bson::array;
using bson::doc;

// No majority is waited for: an election that undoes this leaves an older checkpoint, which is as true.
bool advance_idle_views(mongo::Client& client, const std::string& database,
                        std::span<const IdleAdvance> views) {
  constexpr int kPatienceMilliseconds = 2000;  // with another worker's open transaction
  bson::ArrayBuilder names;
  bson::ArrayBuilder versions;
  bson::ArrayBuilder changes;
  for (const IdleAdvance& view : views) {
    names.add(view.view);
    versions.add(array({view.view, view.version.epoch, view.version.sequence}));
    changes.add(doc({{"checkpoint", doc("time", view.span.to)},
                     {"idle", doc({{"from", view.span.from}, {"to", view.span.to}})},
                     {"asOf", view.as_of},
                     {"staleAt", storable(view.stale_at)}}));
  }
  const bson::Owned ids = names.finish();
  const bson::Owned is_unchanged =
      doc("$in", array({array({"$_id", "$epoch", "$sequence"}), bson::literal(versions.finish())}));
  const bson::Owned change = doc(
      "$arrayElemAt",
      array({bson::literal(changes.finish()), doc("$indexOfArray", array({bson::literal(ids), "$_id"}))}));
  const bson::Owned update =
      doc({{"q", doc({{"_id", doc("$in", ids)}, {"$expr", is_unchanged}})},
           {"u", array({doc("$replaceWith", doc("$mergeObjects", array({"$$ROOT", change})))})},
           {"multi", true}});
  const bson::Owned reply =
      client.run_unconfirmed(database, doc({{"update", RecordId{database}.collection("views").collection},
                                            {"updates", array({update})},
                                            {"maxTimeMS", kPatienceMilliseconds}}));
  return reply["n"].as_int64() == std::ssize(views);
}

}  // namespace viewtide::control

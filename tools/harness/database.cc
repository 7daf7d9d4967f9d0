#include "harness/database.h"

#include "bson/builder.h"
#include "mongo/catalog.h"
#include "mongo/cursor.h"

namespace viewtide::harness {

using bson::array;
using bson::doc;

void Database::insert(const std::string& collection, bson::Value documents) const {
  client_.run_unconfirmed(name_, doc({{"insert", collection}, {"documents", documents}}));
}

void Database::update(const std::string& collection, bson::Value filter, bson::Value change) const {
  const bool every = change.is(bson::Type::array) || change.first_name().starts_with('$');
  client_.run_unconfirmed(name_,
                          doc({{"update", collection},
                               {"updates", array({doc({{"q", filter}, {"u", change}, {"multi", every}})})}}));
}

void Database::remove(const std::string& collection, bson::Value filter) const {
  client_.run_unconfirmed(
      name_, doc({{"delete", collection}, {"deletes", array({doc({{"q", filter}, {"limit", 0}})})}}));
}

std::vector<bson::Owned> Database::aggregate(const std::string& collection, bson::Value pipeline,
                                             bson::Value options) const {
  return mongo::Cursor(client_, name_, mongo::aggregate_command({name_, collection}, pipeline, options))
      .all();
}

std::vector<bson::Owned> Database::find(const std::string& collection) const {
  return aggregate(collection, array({doc("$sort", doc("_id", 1))}));
}

Dump Database::dump(const std::string& collection) const {
  const bson::Owned listing = run(doc({{"listCollections", 1}, {"filter", doc("name", collection)}}));
  const bson::Value entry = listing["cursor"]["firstBatch"].first();
  return {collection, entry["info"]["uuid"], entry["options"], bson::array_of(find(collection))};
}

void Database::restore(const Dump& dump) const {
  const mongo::Collection existing = mongo::describe_collection(client_, {name_, dump.collection});
  if (existing.exists()) client_.run_durably(name_, doc("drop", dump.collection));
  const bson::Owned create = doc({{"op", "c"},
                                  {"ns", name_ + ".$cmd"},
                                  {"ui", dump.uuid},
                                  {"o", bson::joined(doc("create", dump.collection), dump.options)}});
  client_.run_durably("admin", doc("applyOps", array({create})));
  if (dump.documents.empty()) return;
  const bson::Owned insertion = doc({{"insert", dump.collection}, {"documents", dump.documents}});
  if (!mongo::describe_deployment(client_).has_oplog()) return static_cast<void>(run(insertion));
  mongo::Transaction transaction(client_);
  transaction.run(name_, insertion);
  transaction.commit();
}

}  // namespace viewtide::harness

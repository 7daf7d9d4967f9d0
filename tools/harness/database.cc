#include "harness/database.h"

#include "bson/builder.h"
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

}  // namespace viewtide::harness

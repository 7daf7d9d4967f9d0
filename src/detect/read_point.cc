#include "detect/read_point.h"

#include "bson/builder.h"

namespace viewtide::detect {

using bson::doc;

namespace {

// Reads next to nothing, but reaches every shard that holds a part of the collection.
bson::Owned smallest_read(const mongo::Namespace& collection, bson::Value read_concern) {
  return doc({{"find", collection.collection},
              {"projection", doc("_id", 1)},
              {"limit", 1},
              {"singleBatch", true},
              {"readConcern", read_concern}});
}

}  // namespace

// Only a local read on the primary sees every acknowledged write; majority reads and `hello` can lag behind.
bson::Timestamp time_of_latest_write(mongo::Client& client, const mongo::Namespace& collection) {
  const bson::Owned reply = client.run(collection.database, smallest_read(collection, doc("level", "local")));
  if (!reply["operationTime"].is(bson::Type::timestamp)) {
    // MongoDB itself leaves it out only in a replica set's first moments.
    throw mongo::Error(
        mongo::Fault::transient, 0,
        "the server claims to be a replica set or a router, but its replies have no operationTime, so "
        "nothing would show whether the source has changed. Viewtide needs MongoDB itself, not a "
        "service that only speaks its protocol");
  }
  return reply["operationTime"].as_timestamp();
}

ReadPoint::ReadPoint(mongo::Client& client, const plan::Catalog& catalog, const plan::Plan& plan)
    : client_(client),
      catalog_(catalog),
      has_time_(plan.detection != plan::Detection::none && catalog.deployment.has_oplog()),
      snapshots_(plan.reads_snapshots),
      as_of_(catalog.deployment.now) {
  fix_time();
}

void ReadPoint::advance() {
  ++generation_;
  as_of_ = mongo::describe_deployment(client_).now;
  fix_time();
}

void ReadPoint::fix_time() {
  if (!has_time_) return;
  for (const mongo::Collection& input : catalog_.inputs) {
    time_ = std::max(time_.value_or(bson::Timestamp{}), time_of_latest_write(client_, input.name));
  }
  member_.reset();
}

// A read at the point waits until its member knows that a majority has it. This waits first, with a limit.
mongo::Member ReadPoint::member_with_point(bson::Timestamp time) {
  if (member_) return *member_;
  const mongo::Member member = client_.select(mongo::Route::preferred);
  const mongo::Namespace& source = catalog_.inputs.front().name;
  const bson::Owned command = smallest_read(source, doc({{"level", "majority"}, {"afterClusterTime", time}}));
  client_.run(source.database, bson::with(command, "maxTimeMS", client_.majority_timeout().count()), member);
  return member_.emplace(member);
}

mongo::Cursor ReadPoint::open(const std::string& database, bson::Value command) {
  // With no time to wait for, only the primary is sure to have every acknowledged write.
  if (!time_) return {client_, database, command};
  return {client_, database, bson::with(command, "readConcern", read_concern()), member_with_point(*time_)};
}

bson::Owned ReadPoint::read_concern() const {
  if (!time_) return {};
  return snapshots_ ? doc({{"level", "snapshot"}, {"atClusterTime", *time_}})
                    : doc({{"level", "majority"}, {"afterClusterTime", *time_}});
}

}  // namespace viewtide::detect

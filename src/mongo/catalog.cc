#include "mongo/catalog.h"

#include "base/hash.h"
#include "bson/builder.h"
#include "mongo/cursor.h"

namespace viewtide::mongo {

using bson::doc;

Deployment describe_deployment(Client& client) {
  constexpr int kWireVersionOf60 = 17;
  const bson::Owned hello = client.run("admin", doc("hello", 1));
  Deployment deployment{.replica_set = std::string(hello["setName"].as_string()),
                        .wire_version = static_cast<int>(hello["maxWireVersion"].as_int64()),
                        .now = hello["localTime"].as_date()};
  if (deployment.wire_version < kWireVersionOf60) {
    throw viewtide::Error("this MongoDB server is older than 6.0, which is the least that Viewtide supports");
  }
  if (!hello["isWritablePrimary"].is_truthy()) {
    throw Error(Fault::transient, 0,
                "the server is not a primary. If its replica set is new, run rs.initiate(); otherwise name "
                "the whole set in the URI (replicaSet=...), with a readPreference to read from secondaries");
  }
  if (!deployment.replica_set.empty()) deployment.topology = Topology::replica_set;
  if (hello["msg"].as_string() == "isdbgrid") deployment.topology = Topology::sharded;
  return deployment;
}

Collection describe_collection(Client& client, const Namespace& name) {
  const Cursor listing(client, name.database,
                       doc({{"listCollections", 1}, {"filter", doc("name", name.collection)}}));
  const bson::Value entry = listing.batch().first();
  if (!entry.present()) return {.name = name};
  const std::string_view type = entry["type"].as_string();
  Kind kind = Kind::collection;
  if (type == "view") kind = Kind::view;
  if (type == "timeseries") kind = Kind::time_series;
  constexpr size_t kBinaryHeader = 5;
  const bson::Value uuid = entry["info"]["uuid"];
  Collection collection{.name = name,
                        .kind = kind,
                        .uuid = uuid.present() ? to_hex(uuid.bytes().substr(kBinaryHeader)) : "",
                        .options = entry["options"]};
  // Most versions list a time-series collection as a view of its buckets, and only those have a UUID.
  if (kind == Kind::time_series && !uuid.present()) {
    collection.uuid = describe_collection(client, {name.database, "system.buckets." + name.collection}).uuid;
  }
  return collection;
}

std::vector<std::string> collections_starting_with(Client& client, const Namespace& prefix) {
  std::vector<std::string> names;
  Cursor(client, prefix.database, doc({{"listCollections", 1}, {"nameOnly", true}}))
      .for_each([&](bson::Value entry) {
        if (entry["name"].as_string().starts_with(prefix.collection)) {
          names.emplace_back(entry["name"].as_string());
        }
      });
  return names;
}

std::vector<bson::Owned> list_indexes(Client& client, const Collection& collection) {
  if (!collection.exists() || collection.kind == Kind::view) return {};
  return Cursor(client, collection.name.database, doc("listIndexes", collection.name.collection)).all();
}

bool is_sharded(Client& client, const Namespace& name) {
  return client.run(name.database, doc("collStats", name.collection))["sharded"].is_truthy();
}

std::optional<Duration> time_to_live(Client& client, const Collection& collection) {
  std::vector<bson::Owned> places = list_indexes(client, collection);
  places.push_back(collection.options);
  std::optional<Duration> shortest;
  for (const bson::Owned& place : places) {
    if (!place["expireAfterSeconds"].is_number()) continue;
    const Duration lifetime = std::chrono::seconds(place["expireAfterSeconds"].as_int64());
    shortest = std::min(shortest.value_or(lifetime), lifetime);
  }
  return shortest;
}

int64_t estimate_count(Client& client, const Namespace& name) {
  return client.run(name.database, doc("count", name.collection))["n"].as_int64();
}

}  // namespace viewtide::mongo

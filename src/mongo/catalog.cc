#include "mongo/catalog.h"

#include <algorithm>

#include "base/hash.h"
#include "bson/builder.h"
#include "mongo/cursor.h"

namespace viewtide::mongo {

using bson::doc;

namespace {

// For a question that a role, a hosted tier or a kind of server may not allow.
template <typename Ask>
auto if_allowed(const Ask& ask) -> std::optional<decltype(ask())> {
  try {
    return ask();
  } catch (const Error& error) {
    if (error.fault() != Fault::denied && error.fault() != Fault::rejected) throw;
    return std::nullopt;
  }
}

Collection collection_in(const std::string& database, bson::Value entry) {
  const std::string_view type = entry["type"].as_string();
  Kind kind = Kind::collection;
  if (type == "view") kind = Kind::view;
  if (type == "timeseries") kind = Kind::time_series;
  return {.name = {database, std::string(entry["name"].as_string())},
          .kind = kind,
          .uuid = to_hex(entry["info"]["uuid"].as_binary()),
          .options = entry["options"]};
}

}  // namespace

Deployment describe_deployment(Client& client) {
  constexpr int kWireVersionOf60 = 17;
  const bson::Owned hello = client.run("admin", doc("hello", 1));
  Deployment deployment{.replica_set = std::string(hello["setName"].as_string()),
                        .wire_version = static_cast<int>(hello["maxWireVersion"].as_int64()),
                        .now = hello["localTime"].as_date(),
                        .member = std::string(hello["me"].as_string()),
                        .process = hello["topologyVersion"]["processId"]};
  for (const bson::Field& host : hello["hosts"]) deployment.members.emplace_back(host.value.as_string());
  if (hello["operationTime"].present()) deployment.time = hello["operationTime"].as_timestamp();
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
  Collection collection = collection_in(name.database, entry);
  // Most versions list a time-series collection as a view of its buckets, and only those have a UUID.
  if (collection.kind == Kind::time_series && collection.uuid.empty()) {
    collection.uuid = describe_collection(client, {name.database, "system.buckets." + name.collection}).uuid;
  }
  return collection;
}

std::vector<Collection> describe_collections_and_views(Client& client, const std::string& database,
                                                       const std::set<std::string>& names) {
  const bson::Owned filter =
      doc("$or", bson::array({doc("name", doc("$in", bson::array_of(names))), doc("type", "view")}));
  std::vector<Collection> found;
  Cursor(client, database, doc({{"listCollections", 1}, {"filter", filter}}))
      .for_each([&](bson::Value entry) { found.push_back(collection_in(database, entry)); });
  std::ranges::sort(found, {}, &Collection::name);
  return found;
}

std::vector<std::string> list_databases(Client& client) {
  const bson::Owned listing =
      client.run("admin", doc({{"listDatabases", 1}, {"nameOnly", true}, {"authorizedDatabases", true}}));
  std::vector<std::string> names;
  for (const auto& [index, database] : listing["databases"]) names.emplace_back(database["name"].as_string());
  std::ranges::sort(names);
  return names;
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

bool has_unique_index(const std::vector<bson::Owned>& indexes, const std::vector<std::string>& fields) {
  return std::ranges::any_of(indexes, [&](const bson::Owned& index) {
    const bson::Value key = index["key"];
    return index["unique"].is_truthy() && !index["partialFilterExpression"].present() &&
           key.count() == fields.size() &&
           std::ranges::all_of(fields, [&](const std::string& field) { return key[field].present(); });
  });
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

std::vector<Table> find_tables(Client& client, const Deployment& deployment, const Collection& collection) {
  if (!collection.exists()) return {};
  const Namespace& name = collection.name;
  const auto ask = [&] {
    std::vector<Table> tables;
    const auto add = [&](std::string_view member, bson::Value statistics) {
      const std::string_view table = statistics["wiredTiger"]["uri"].as_string();
      if (!table.empty()) tables.push_back({std::string(member), std::string(table)});
    };
    // The command is quicker, but through a router only the stage says which members have answered.
    if (deployment.topology != Topology::sharded) {
      add(deployment.member, client.run(name.database, doc("collStats", name.collection)));
      return tables;
    }
    const bson::Owned pipeline =
        bson::array({doc("$collStats", doc("storageStats", doc())),
                     doc("$project", doc({{"host", 1}, {"storageStats.wiredTiger.uri", 1}}))});
    Cursor(client, name.database, aggregate_command(name, pipeline)).for_each([&](bson::Value shard) {
      add(shard["host"].as_string(), shard["storageStats"]);
    });
    return tables;
  };
  return if_allowed(ask).value_or(std::vector<Table>());
}

std::optional<bson::Owned> find_in_oplog(Client& client, bson::Value filter) {
  return if_allowed([&] {
    return find_one(client, {"local", "oplog.rs"}, filter, doc("projection", doc("ts", 1)));
  });
}

// A router lists an arbiter as hidden. It does not know of the members that really are.
std::optional<std::vector<std::string>> shards_with_arbiters(Client& client) {
  return if_allowed([&] {
    std::vector<std::string> shards;
    const bson::Owned pools = client.run("admin", doc("connPoolStats", 1));
    for (const auto& [name, set] : pools["replicaSets"]) {
      if (std::ranges::any_of(bson::elements_of(set["hosts"]),
                              [](bson::Value host) { return host["hidden"].is_truthy(); })) {
        shards.emplace_back(name);
      }
    }
    return shards;
  });
}

int64_t estimate_count(Client& client, const Namespace& name) {
  return client.run(name.database, doc("count", name.collection))["n"].as_int64();
}

}  // namespace viewtide::mongo

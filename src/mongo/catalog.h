#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "mongo/client.h"
#include "mongo/namespace.h"

// What a deployment says about itself and its collections. Nothing here writes.
namespace viewtide::mongo {

enum class Topology { standalone, replica_set, sharded };

struct Deployment {
  Topology topology = Topology::standalone;
  std::string replica_set;
  int wire_version = 0;
  Date now;                             // by the server's clock, just before it answered
  std::optional<bson::Timestamp> time;  // the end of the oplog, as far as that server knew
  std::string member;                   // its name in its replica set
  std::vector<std::string> members;     // those of the set that can be primary
  bson::Owned process;                  // an ObjectId that it made as it started

  bool has_oplog() const { return topology != Topology::standalone; }
};

// Throws if the server is older than 6.0, or is not one that takes writes.
Deployment describe_deployment(Client& client);

enum class Kind { absent, collection, view, time_series };

struct Collection {
  Namespace name;
  Kind kind = Kind::absent;
  std::string uuid;  // changes when the collection is dropped and made again
  bson::Owned options;

  bool exists() const { return kind != Kind::absent; }
  bool capped() const { return options["capped"].is_truthy(); }
  bool clustered() const { return options["clusteredIndex"].is_truthy(); }
  bool keeps_pre_images() const { return options["changeStreamPreAndPostImages"]["enabled"].is_truthy(); }
  // What a MongoDB view is a view of.
  Namespace view_on() const { return {name.database, std::string(options["viewOn"].as_string())}; }
  // Empty unless it is a time-series collection.
  std::string_view time_field() const { return options["timeseries"]["timeField"].as_string(); }
  // Missing for the simple collation.
  bson::Value collation() const { return options["collation"]; }
};

Collection describe_collection(Client& client, const Namespace& name);
// Those of the names that exist, and every MongoDB view of the database, in one request.
std::vector<Collection> describe_collections_and_views(Client& client, const std::string& database,
                                                       const std::set<std::string>& names);
// Those that the user has any rights in, in order.
std::vector<std::string> list_databases(Client& client);
std::vector<std::string> collections_starting_with(Client& client, const Namespace& prefix);

// Empty for a view, or a collection that does not exist.
std::vector<bson::Owned> list_indexes(Client& client, const Collection& collection);

// Whether one of them keeps these fields unique in the whole collection, as $merge demands of its `on`.
bool has_unique_index(const std::vector<bson::Owned>& indexes, const std::vector<std::string>& fields);

// Asks a router.
bool is_sharded(Client& client, const Namespace& name);
// How long documents stay before the server expires them, if it does.
std::optional<Duration> time_to_live(Client& client, const Collection& collection);

// Where one server stores a collection. The name is new each time that the collection is made, even with its
// old UUID, and differs from member to member.
struct Table {
  std::string member;
  std::string name;
};

// One for each shard that has a part of the collection. Empty if the server will not say.
std::vector<Table> find_tables(Client& client, const Deployment& deployment, const Collection& collection);

// The first entry of the oplog that matches, or a missing value. Nothing if the user may not read the oplog.
std::optional<bson::Owned> find_in_oplog(Client& client, bson::Value filter);

// Asks a router. Nothing if the user may not see the shards' members.
std::optional<std::vector<std::string>> shards_with_arbiters(Client& client);

// From the collection's metadata, so it is quick, and may be off after a crash of the server.
int64_t estimate_count(Client& client, const Namespace& name);

}  // namespace viewtide::mongo

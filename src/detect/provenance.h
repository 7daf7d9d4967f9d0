#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mongo/catalog.h"

namespace viewtide::detect {

// What shows later whether a deployment, or a collection in it, has been put back from a backup. A UUID
// cannot: `mongorestore --preserveUUID` keeps it, and so does a copy of the data files.
class Provenance {
 public:
  // Knows nothing, and so contradicts nothing.
  Provenance() = default;
  static Provenance observe(mongo::Client& client, const mongo::Deployment& deployment,
                            std::span<const mongo::Collection> collections);

  // The same, for data that was read as of `time`.
  Provenance read_at(std::optional<bson::Timestamp> time) const;

  // One of the collections that has been dropped and made again since `earlier`, or of which that cannot be
  // ruled out.
  struct Remade {
    mongo::Namespace collection;
    bool is_certain = false;
  };
  std::optional<Remade> find_remade(mongo::Client& client, const Provenance& earlier) const;

  // Whether the deployment still has every write that it had at `earlier`. That can change only when another
  // process answers, and then only the oplog tells.
  enum class History { same, other, unknown };
  History history_since(mongo::Client& client, const Provenance& earlier) const;

  bson::Owned to_bson() const;
  static Provenance from_bson(bson::Value stored);

 private:
  struct Stored {
    mongo::Namespace collection;
    mongo::Table table;
  };

  // Nothing if it cannot tell.
  std::optional<bool> is_remade(mongo::Client& client, const mongo::Namespace& collection,
                                const Provenance& earlier) const;

  bson::Owned process_;
  std::string member_;
  std::vector<std::string> members_;  // not stored
  Date seen_at_;
  std::optional<bson::Timestamp> time_;
  std::vector<mongo::Namespace> collections_;  // that were asked about; not stored
  std::vector<Stored> tables_;
  std::optional<bson::Timestamp> tables_time_;  // they were read after this, which is before `time_`
};

}  // namespace viewtide::detect

#pragma once

#include <functional>
#include <future>
#include <span>

#include "dataflow/outbox.h"
#include "mongo/cursor.h"
#include "publish/checkpointer.h"
#include "publish/target_guard.h"

// All that a strategy knows of its target. collection_target.h has the kind that is a MongoDB collection, of
// which the view owns whole documents or some of their fields.
//
// Every write is behind the fence, can be repeated, and leaves a row that is already right alone.
namespace viewtide::publish {

// Some of a view's rows, as the server can compute them.
struct RowQuery {
  bson::Owned source_stages;  // give the rows, from the source
  bson::Owned target_stages;  // take from the target just the rows that those replace
};

// Writes the results of queries, which need not leave the server. It throws RowRefused if a row is to blame,
// and mongo::Error if the query may be.
class QueryWriter {
 public:
  virtual ~QueryWriter() = default;

  // Runs stages over the rows that are there now.
  virtual mongo::Cursor read(bson::Value stages) = 0;
  virtual int64_t estimate_rows() = 0;

  struct Survey {
    int64_t differing = 0;   // rows that the query gives and that the target is not known to have
    RescanImpact impact;     // its deletes are the strays: rows under keys that the query does not give
    bool null_keys = false;  // some row has a null in its key
  };
  // To `withdraw` is for rows in quarantine, which are not known to be absent.
  enum class Strays { count, remove, withdraw };
  // Compares the query's keys with the target's.
  virtual Survey survey(const RowQuery& query, Strays strays) = 0;
  virtual RescanImpact::FieldNames foreign_fields(const RowQuery& query) = 0;

  // The quick way, which is $merge where the view owns the whole collection. It fails where a row takes
  // another's _id or unique value. Returns how many of the surveyed rows it wrote.
  virtual int64_t merge(const RowQuery& query, const Survey& surveyed) = 0;
  // By $merge through a second connection, for rows with no null in their keys.
  virtual std::future<void> merge_in_background(const RowQuery& query) = 0;

  // The slow way, through this process and in transactions. These return how many rows they wrote; the first
  // returns nothing, and writes nothing, if one transaction cannot hold the rows.
  virtual std::optional<int64_t> write_at_once(std::span<const RowQuery> queries) = 0;
  virtual int64_t write_by_pages(const RowQuery& query) = 0;
  // Deletes the rows whose _id or unique values are about to change, so that others can take those.
  virtual void make_way(const RowQuery& query) = 0;
};

// A document in which someone else may have changed what the view owns.
struct Overwrite {
  bson::Owned id;
  bson::Owned key_values;  // as it has them now; missing if it is gone and they are not known
  bool may_have_had_another_key = false;
};

class Target {
 public:
  virtual ~Target() = default;

  virtual bool exists() const = 0;
  // Throws Blocked if a rescan needs a person's consent.
  virtual void guard(RescanImpact impact) const = 0;

  // Since the last checkpoint. Nothing if they are not known, so that every row has to be compared. A target
  // of whole rows is not followed, and has none.
  virtual std::optional<std::vector<Overwrite>> find_overwrites() = 0;

  // For a strategy that has the rows in an outbox.

  // The outbox holds every row of the view. Adds the keys that only the target has, and guards.
  virtual void compare(dataflow::Outbox& outbox) = 0;
  // Empties the outbox into the target, and moves the checkpoint. A target that does not exist is created
  // from the outbox, which is then left as it is. `version` is that of the local state.
  virtual void publish(dataflow::Outbox& outbox, const std::string& version,
                       const Checkpoint& checkpoint) = 0;

  // For a strategy that leaves the rows on the server.

  virtual QueryWriter& query_writer() = 0;
  // Makes a target that does not exist, from what `fill` writes, and moves the checkpoint.
  virtual void create(const Checkpoint& checkpoint, const std::function<void(QueryWriter&)>& fill) = 0;
  // Makes the indexes those that the view wants. The second returns false if a unique one has to wait until
  // the rows that break it are gone.
  virtual void align_indexes() = 0;
  virtual bool try_to_align_indexes() = 0;

  // Moves the checkpoint, once the target has every row.
  virtual void commit(const Checkpoint& checkpoint) = 0;
};

}  // namespace viewtide::publish

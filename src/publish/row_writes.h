#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "control/fence.h"
#include "dataflow/outbox.h"
#include "mongo/catalog.h"
#include "mongo/error.h"

namespace viewtide::publish {

// No target can hold this row, or this target will not.
class RowRefused : public Error {
 public:
  RowRefused(const dataflow::Row& row, const std::string& cause, int code = 0);
  int code() const { return code_; }

  const control::Rejection& rejection() const { return *rejection_; }

 private:
  RowRefused(std::shared_ptr<const control::Rejection> rejection, int code);

  std::shared_ptr<const control::Rejection> rejection_;  // shared, so that copying the exception cannot throw
  int code_;
};

// How to turn a view's rows into the target's documents.
struct RowFormat {
  dataflow::RowKey key;
  std::vector<std::string> now_fields;
  Date now;  // the value of every $$NOW field that is written
  // For a sharded target: paths among which its shard key is. Filters carry them, and a row moves if one
  // changes.
  std::vector<std::string> routing;
  std::string advice_on_duplicates;  // comes before the error, if a row breaks a unique index
};

// See RowFormat::routing. Empty unless the collection is sharded.
std::vector<std::string> routing_of(mongo::Client& client, const mongo::Deployment& deployment,
                                    const mongo::Collection& target);

// The target's unique indexes, to tell which changes could collide with another row's old values.
class UniqueKeys {
 public:
  UniqueKeys() = default;
  explicit UniqueKeys(const std::vector<bson::Owned>& indexes);
  bool differ(bson::Value before, bson::Value after) const;

 private:
  std::vector<std::string> paths_;
  bool partial_ = false;
};

// The writes that make a collection hold the given rows. The rows and the format must outlive this object.
class RowWrites {
 public:
  // For a collection that is known to hold none of the rows.
  static RowWrites inserting(std::span<const dataflow::Row> rows, const RowFormat& format);
  // Reads what `target` holds under the rows' keys, and leaves out every row that is already right.
  static RowWrites differing(mongo::Client& client, const mongo::Namespace& target,
                             std::span<const dataflow::Row> rows, const RowFormat& format,
                             const UniqueKeys& unique);

  // Keeps only the deletes.
  void drop_all_but_deletes();

  bool empty() const { return deletes_.empty() && replaces_.empty() && inserts_.empty(); }
  int64_t rows_written() const { return static_cast<int64_t>(replaces_.size() + inserts_.size()); }
  int64_t rows_deleted() const { return rows_deleted_; }
  // Also of rows that are inserted again.
  int64_t deletes() const { return static_cast<int64_t>(deletes_.size()); }

  // Deletes go first, to free their keys. Throws RowRefused if a row is to blame.
  void send(const std::string& collection, const control::Send& send) const;

 private:
  struct Write {
    const dataflow::Row* row;
    bson::Owned statement;
  };

  explicit RowWrites(const RowFormat& format) : format_(format) {}
  void insert(const dataflow::Row& row);
  void insert_as(const dataflow::Row& row, bson::Owned document);
  void reconcile(const dataflow::Row& row, bson::Value existing, const UniqueKeys& unique);
  void remove(const dataflow::Row& row, bson::Value existing);
  void throw_if_about_a_row(const mongo::Error& error, std::span<const Write> sent) const;
  void send_all(bson::Value command, std::string_view list, std::span<const Write> writes,
                const control::Send& send) const;

  const RowFormat& format_;
  std::vector<Write> deletes_;
  std::vector<Write> replaces_;
  std::vector<Write> inserts_;
  std::vector<Write> corrections_;  // of what the server changes as it inserts
  int64_t rows_deleted_ = 0;        // a row that is deleted and inserted again counts as written
};

}  // namespace viewtide::publish

#pragma once

#include "control/fence.h"
#include "control/outcome.h"
#include "mongo/error.h"
#include "publish/feed_writer.h"
#include "publish/row_changes.h"

namespace viewtide::publish {

// Someone else has changed a document between our reading it and our write.
class WriteRaced : public ConcurrentChange {
 public:
  WriteRaced() : ConcurrentChange("a document of the target keeps being changed as the view writes to it") {}
};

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

// The statements that make some changes. The changes' rows and the format must outlive this object.
//
// Where the view owns fields, an update names only those, and its filter repeats whatever else it relies on.
// A delete matches only the very document that was read.
class RowWrites {
 public:
  RowWrites(std::vector<RowChange> changes, const RowFormat& format, const UniqueKeys& unique = {});

  // Keeps only the deletes.
  void drop_all_but_deletes();

  bool empty() const { return deletes_.empty() && updates_.empty() && inserts_.empty(); }
  // They are valid for as long as this object lives.
  std::span<const RowEffect> effects() const { return effects_; }

  // A row counts as deleted if its document is, or loses the view's fields.
  const control::RowCounts& counts() const { return counts_; }
  // Also of documents that are inserted again.
  int64_t deletes() const { return std::ssize(deletes_); }
  int64_t documents_deleted() const { return documents_deleted_; }
  int64_t refused_rows_removed() const { return refused_rows_removed_; }

  // Deletes go first, to free their keys. Throws RowRefused if a row is to blame, and WriteRaced.
  void send(const std::string& collection, const control::Send& send) const;

 private:
  struct Write {
    const dataflow::Row* row;
    bson::Owned statement;
  };

  void add(RowChange& change, const UniqueKeys& unique);
  void insert(const dataflow::Row& row, bson::Owned document);
  void update(const RowChange& change);
  void remove(const RowChange& change);
  bool must_be_inserted_again(const RowChange& change, const UniqueKeys& unique) const;
  void throw_if_about_a_row(const mongo::Error& error, std::span<const Write> sent) const;
  void send_all(bson::Value command, std::string_view list, std::span<const Write> writes,
                const control::Send& send) const;

  const RowFormat& format_;
  const plan::Ownership& owns_ = format_.merger.owns();
  std::vector<RowChange> changes_;
  std::vector<RowEffect> effects_;
  std::vector<RowEffect> effects_of_deletes_;
  std::vector<Write> deletes_;
  std::vector<Write> updates_;
  std::vector<Write> inserts_;
  std::vector<Write> corrections_;  // of what the server changes as it inserts
  control::RowCounts counts_;
  int64_t documents_deleted_ = 0;
  int64_t refused_rows_removed_ = 0;
};

}  // namespace viewtide::publish

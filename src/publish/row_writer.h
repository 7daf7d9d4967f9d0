#pragma once

#include "publish/row_writes.h"

namespace viewtide::publish {

// Makes a collection hold some rows, behind the fence. A row that is already right is not written.
//
// While a transaction holds a document, the application's own write to it waits or fails. So where documents
// have others' fields, transactions are small. One that meets another's write is tried again from a fresh
// read, with fewer rows.
class RowWriter {
 public:
  // The references must outlive this object.
  RowWriter(control::Fence& fence, mongo::Namespace collection, const RowFormat& format)
      : fence_(fence), collection_(std::move(collection)), format_(format) {}

  struct Options {
    // What is to be set in the record along with some rows, and along with the last of them. With no
    // `at_end`, the record is not written unless a row is.
    std::function<bson::Owned()> along = [] { return bson::doc(); };
    std::function<bson::Owned()> at_end;
    std::function<void(RowWrites&)> review;  // may throw, or drop some
    RowComparison::OnDocument on_document;
    UniqueKeys unique;
    FeedWriter* feed = nullptr;  // null unless the changes get entries
  };

  // The rows must be in the order of their keys. Adds to `counts` as each transaction commits. Throws
  // RowRefused if a row is to blame.
  void write(RowComparison::Rows rows, const Options& options, control::RowCounts& counts);

 private:
  // False if they are too many for one transaction.
  bool write_at_once(RowComparison::Rows rows, bool are_last, const Options& options,
                     control::RowCounts& counts);
  void commit(const RowWrites& writes, bson::Value fields, bool are_last, FeedWriter* feed);
  bool is_race(const Error& error);

  control::Fence& fence_;
  mongo::Namespace collection_;
  const RowFormat& format_;
  bool is_shared_ = !format_.merger.owns().inserts;
  std::set<std::string> collided_;  // the rows that have met a duplicate key once
};

}  // namespace viewtide::publish
